#include "conformance/contract/real/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "absl/log/absl_check.h"

namespace ksim::contract {
namespace {

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

std::unique_ptr<Socket> NewSocket(int& descriptor) {
  descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  ABSL_CHECK_GE(descriptor, 0);
  const int on = 1;
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return std::make_unique<Socket>(descriptor);
}

}  // namespace

std::unique_ptr<Socket> Socket::Listen() {
  int descriptor = -1;
  auto listener = NewSocket(descriptor);
  const sockaddr_in address = Loopback(0);
  ABSL_CHECK_EQ(bind(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  ABSL_CHECK_EQ(listen(descriptor, SOMAXCONN), 0);
  return listener;
}

std::unique_ptr<Socket> Socket::Connect(int port) {
  int descriptor = -1;
  auto connection = NewSocket(descriptor);
  const sockaddr_in address = Loopback(port);
  if (connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    return nullptr;
  }
  return connection;
}

Socket::~Socket() { close(descriptor_); }

int Socket::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof(address);
  ABSL_CHECK_EQ(getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size), 0);
  return ntohs(address.sin_port);
}

std::unique_ptr<Socket> Socket::Accept() const {
  const int accepted = accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC);
  return accepted < 0 ? nullptr : std::make_unique<Socket>(accepted);
}

std::optional<std::string> Socket::ReadFrame() const {
  uint32_t size = 0;
  if (recv(descriptor_, &size, sizeof(size), MSG_WAITALL) != sizeof(size)) return std::nullopt;
  std::string frame(ntohl(size), '\0');
  if (recv(descriptor_, frame.data(), frame.size(), MSG_WAITALL) != std::ssize(frame)) {
    return std::nullopt;
  }
  return frame;
}

void Socket::WriteFrame(std::string_view frame) const {
  const std::string bytes = BigEndian(frame.size(), 4).append(frame);
  // The reader notices a broken connection.
  send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

void Socket::Shutdown() const { shutdown(descriptor_, SHUT_RDWR); }

std::string BigEndian(uint32_t number, size_t bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(number >> (8 * bytes));
  return text;
}

}  // namespace ksim::contract
