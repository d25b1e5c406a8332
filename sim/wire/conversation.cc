#include "sim/wire/conversation.h"

#include <utility>

namespace ksim::sim::wire {

Conversation::Conversation(Transport& transport, Host& client, const Directory& directory,
                           BrokerId broker, Peer& peer)
    : client_(client),
      directory_(directory),
      broker_(broker),
      peer_(peer),
      connection_(std::make_shared<Connection>(transport, client, "", broker,
                                               static_cast<ConnectionOwner&>(*this))),
      answer_without_broker_(client, [this] { OnResponse(); }),
      idle_(client, [this] { OnBroken(); }) {
  idle_.ArmIn(directory_.cluster.config().connection_max_idle);
  connection_->Open();
}

Conversation::~Conversation() { connection_->Close(); }

void Conversation::Handle(Frame frame) {
  idle_.ArmIn(directory_.cluster.config().connection_max_idle);
  Exchange& exchange = exchange_.emplace(directory_, broker_, std::move(frame));
  if (const absl::Status status = exchange.Decode(); !status.ok())
    return peer_.OnEnded(status.message());
  connection_->set_client_id(exchange.client_id());
  unanswered_ = std::max<size_t>(exchange.calls().size(), 1);
  if (exchange.calls().empty()) answer_without_broker_.ArmAt(client_.now());
  for (const std::shared_ptr<Call>& call : exchange.calls()) connection_->Send(call);
}

void Conversation::OnConnected() { peer_.OnReady({}); }

void Conversation::OnResponse() {
  if (--unanswered_ > 0) return;
  std::optional<Output> response = exchange_->Encode();
  exchange_.reset();
  response ? peer_.OnReady(*std::move(response))
           : peer_.OnEnded("a response is too long to encode");
}

void Conversation::OnBroken() { peer_.OnEnded(""); }

}  // namespace ksim::sim::wire
