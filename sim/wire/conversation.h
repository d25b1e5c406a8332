// An outside client's connection to one broker, less the socket. It is a simulated connection too,
// so faults act on it as on any other.

#ifndef SIM_WIRE_CONVERSATION_H_
#define SIM_WIRE_CONVERSATION_H_

#include <memory>
#include <optional>
#include <string_view>

#include "sim/protocol/transport.h"
#include "sim/wire/exchange.h"

namespace ksim::sim::wire {

class Conversation final : ConnectionOwner {
 public:
  // Either call may destroy the conversation.
  class Peer {
   public:
    virtual ~Peer() = default;

    // The next request may follow, once `response` is sent. At the start that has no bytes.
    virtual void OnReady(Output response) = 0;
    // `complaint` is empty unless the client is at fault.
    virtual void OnEnded(std::string_view complaint) = 0;
  };

  Conversation(Transport& transport, Host& client, const Directory& directory, BrokerId broker,
               Peer& peer);
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation() override;

  // One at a time, as in Kafka.
  void Handle(Frame frame);

 private:
  void OnConnected() override;
  void OnResponse() override;
  void OnBroken() override;

  Host& client_;
  const Directory& directory_;
  const BrokerId broker_;
  Peer& peer_;
  const std::shared_ptr<Connection> connection_;
  std::optional<Exchange> exchange_;
  size_t unanswered_ = 0;
  Timer answer_without_broker_;
  Timer idle_;
};

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_CONVERSATION_H_
