#include "conformance/contract/real/proxy.h"

#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "conformance/contract/real/socket.h"

namespace ksim::contract {
namespace {

// A broker's address, as every response spells it.
std::string Address(int port) { return "127.0.0.1" + BigEndian(port, 4); }

class Proxy final : public Link {
 public:
  explicit Proxy(const std::vector<int>& broker_ports) {
    for (const int port : broker_ports) {
      listeners_.push_back(Socket::Listen());
      addresses_.emplace_back(Address(port), Address(listeners_.back()->port()));
    }
    for (size_t i = 0; i < broker_ports.size(); ++i) {
      acceptors_.emplace_back([this, i, port = broker_ports[i]] { Accept(*listeners_[i], port); });
    }
  }

  ~Proxy() override {
    for (const auto& listener : listeners_) listener->Shutdown();
    acceptors_.clear();
    for (const auto& connection : connections_) connection->Close();
  }

  Config config() const override {
    return {{"bootstrap.servers", absl::StrCat("127.0.0.1:", listeners_[0]->port())}};
  }

  void HoldNext(Request request) override {
    const std::scoped_lock lock(mutex_);
    hold_ = request;
  }

  absl::Status Release() override {
    std::unique_lock lock(mutex_);
    const auto [port, frame] = std::exchange(held_, {});
    lock.unlock();
    if (frame.empty()) return absl::FailedPreconditionError("no request was held");
    // A broker cannot tell a new connection from a slow one.
    const std::unique_ptr<Socket> broker = Socket::Connect(port);
    if (broker) broker->WriteFrame(frame);
    return broker && broker->ReadFrame() ? absl::OkStatus()
                                         : absl::UnavailableError("the held request got no reply");
  }

  void LoseNextReply(Request request) override {
    const std::scoped_lock lock(mutex_);
    lose_reply_ = request;
  }

  void SetCut(bool cut) override {
    const std::scoped_lock lock(mutex_);
    cut_ = cut;
    if (!cut) return;
    for (const auto& connection : connections_) connection->Close();
  }

 private:
  struct Connection {
    void Close() const {
      client->Shutdown();
      broker->Shutdown();
    }

    std::unique_ptr<Socket> client;
    std::unique_ptr<Socket> broker;
    std::string doomed_reply{};  // Its correlation id.
    std::jthread requests{};
    std::jthread replies{};
  };

  static bool Take(std::optional<Request>& wanted, std::string_view frame) {
    if (!wanted || !frame.starts_with(BigEndian(static_cast<uint32_t>(*wanted), 2))) return false;
    wanted.reset();
    return true;
  }

  void Accept(const Socket& listener, int port) {
    while (std::unique_ptr<Socket> client = listener.Accept()) {
      std::unique_ptr<Socket> broker = Socket::Connect(port);
      const std::scoped_lock lock(mutex_);
      if (cut_ || !broker) continue;
      connections_.push_back(std::make_unique<Connection>(std::move(client), std::move(broker)));
      Connection& connection = *connections_.back();
      connection.requests =
          std::jthread([this, &connection, port] { PassRequests(connection, port); });
      connection.replies = std::jthread([this, &connection] { PassReplies(connection); });
    }
  }

  // A fault also breaks the connection, so that the client resends without waiting for a timeout.
  void PassRequests(Connection& connection, int port) {
    while (const std::optional<std::string> frame = connection.client->ReadFrame()) {
      std::unique_lock lock(mutex_);
      if (Take(hold_, *frame)) {
        held_ = {port, *frame};
        break;
      }
      if (Take(lose_reply_, *frame)) connection.doomed_reply = frame->substr(4, 4);
      lock.unlock();
      connection.broker->WriteFrame(*frame);
    }
    connection.Close();
  }

  void PassReplies(Connection& connection) {
    while (const std::optional<std::string> frame = connection.broker->ReadFrame()) {
      std::unique_lock lock(mutex_);
      if (frame->substr(0, 4) == connection.doomed_reply) break;
      lock.unlock();
      connection.client->WriteFrame(absl::StrReplaceAll(*frame, addresses_));
    }
    connection.Close();
  }

  std::vector<std::unique_ptr<Socket>> listeners_;
  std::vector<std::pair<std::string, std::string>> addresses_;  // The brokers', and ours for them.
  std::mutex mutex_;
  std::optional<Request> hold_;
  std::optional<Request> lose_reply_;
  std::pair<int, std::string> held_;  // Its broker's port, and the request.
  bool cut_ = false;
  std::vector<std::unique_ptr<Connection>> connections_;
  std::vector<std::jthread> acceptors_;
};

}  // namespace

std::unique_ptr<Link> NewProxy(const std::vector<int>& broker_ports) {
  return std::make_unique<Proxy>(broker_ports);
}

}  // namespace ksim::contract
