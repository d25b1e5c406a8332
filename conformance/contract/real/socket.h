// Loopback sockets that carry Kafka's frames.

#ifndef CONFORMANCE_CONTRACT_REAL_SOCKET_H_
#define CONFORMANCE_CONTRACT_REAL_SOCKET_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ksim::contract {

class Socket {
 public:
  // On a free port.
  static std::unique_ptr<Socket> Listen();
  // Null if refused.
  static std::unique_ptr<Socket> Connect(int port);

  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(const Socket&) = delete;
  ~Socket();

  int port() const;
  // Null after Shutdown.
  std::unique_ptr<Socket> Accept() const;
  // Without its length prefix. Nothing once the connection has ended.
  std::optional<std::string> ReadFrame() const;
  void WriteFrame(std::string_view frame) const;
  // Wakes the threads that are blocked on it.
  void Shutdown() const;

 private:
  const int descriptor_;
};

// In Kafka's byte order.
std::string BigEndian(uint32_t number, size_t bytes);

}  // namespace ksim::contract

#endif  // CONFORMANCE_CONTRACT_REAL_SOCKET_H_
