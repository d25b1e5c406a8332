#include "sim/protocol/transport.h"

#include <utility>

namespace ksim::sim {

void Transport::Listen(BrokerId broker, Host& host, Server& server) {
  Listener& listener = listeners_[broker];
  // A machine that is back resets what its peers still think open.
  StopListening(broker, /*machine_is_up=*/true);
  listener.host = &host;
  listener.server = &server;
  if (watcher_) watcher_(broker);
}

void Transport::StopListening(BrokerId broker, bool machine_is_up) {
  Listener& listener = listeners_[broker];
  listener.host = nullptr;
  listener.server = nullptr;
  listener.machine_is_up = machine_is_up;
  while (machine_is_up && !listener.connections.empty()) {
    std::shared_ptr<Connection>(listener.connections.front())->Reset();
  }
  if (watcher_) watcher_(broker);
}

bool Transport::Refuses(BrokerId broker) {
  return listeners_[broker].host == nullptr && listeners_[broker].machine_is_up;
}

void Transport::ResetConnections(std::string_view machine) {
  for (auto& [broker, listener] : listeners_) {
    for (const std::shared_ptr<Connection>& connection : std::list(listener.connections)) {
      if (connection->client_.name() == machine || BrokerName(broker) == machine)
        connection->Reset();
    }
  }
}

void Connection::Pipe::Send(Host& to, Callback deliver, bool held) {
  if (!held && queue_.empty()) return link_.Send(to, std::move(deliver));
  queue_.push_back({&to, std::move(deliver), held});
}

// Lets the oldest held message go, with what follows it up to the next.
void Connection::Pipe::Release() {
  do {
    link_.Send(*queue_.front().to, std::move(queue_.front().deliver));
    queue_.pop_front();
  } while (!queue_.empty() && !queue_.front().held);
}

Connection::Connection(Transport& transport, Host& client, std::string client_id, BrokerId broker,
                       ConnectionOwner& owner)
    : transport_(transport),
      listener_(transport.listeners_[broker]),
      client_(client),
      client_id_(std::move(client_id)),
      broker_(broker),
      owner_(&owner),
      requests_(transport.network_.link(client.name(), Transport::BrokerName(broker))),
      replies_(transport.network_.link(Transport::BrokerName(broker), client.name())) {}

void Connection::Open() {
  requests_.Send(transport_.scheduler_.world(), [self = shared_from_this()] { self->Accept(); });
}

void Connection::Accept() {
  if (listener_.host == nullptr) {
    if (listener_.machine_is_up) TellOwner(&ConnectionOwner::OnBroken);
    return;
  }
  if (owner_ == nullptr) return;
  server_host_ = listener_.host;
  accepted_ = listener_.connections.insert(listener_.connections.end(), shared_from_this());
  // A stalled broker's kernel accepts, but the client waits for the answer to ApiVersions.
  if (server_host_->running()) return TellOwner(&ConnectionOwner::OnConnected);
  server_host_->After(
      0us, [self = shared_from_this()] { self->TellOwner(&ConnectionOwner::OnConnected); });
}

Interference Connection::Intercept(bool answered, const Call& call) {
  Interference interference;
  for (Interceptor* interceptor : transport_.interceptors_) {
    if (answered || client_.running())
      interceptor->Intercept(answered, client_, broker_, call, interference);
  }
  return interference;
}

void Connection::Send(std::shared_ptr<Call> call) {
  Interference interference = Intercept(/*answered=*/false, *call);
  if (!client_.dead()) Transmit(std::move(call), std::move(interference));
}

void Connection::Transmit(std::shared_ptr<Call> call, Interference interference) {
  // A client that was stalled in mid-send goes on later, but what it sends then must not overtake.
  const bool held = interference.kind == Interference::kHold || client_.stalled();
  if (held) {
    Callback release = [self = shared_from_this()] { self->requests_.Release(); };
    interference.kind == Interference::kHold ? interference.on_held(std::move(release))
                                             : client_.After(0us, std::move(release));
  }
  Inbound inbound{std::move(call), interference.kind, interference.error};
  // A weak reference, since a held message waits inside this connection.
  auto arrive = [weak = weak_from_this(), inbound = std::move(inbound)]() mutable {
    const auto self = weak.lock();
    if (!self || !self->accepted_) return;
    self->inbound_.push_back(std::move(inbound));
    self->HandleNext();
  };
  requests_.Send(*server_host_, std::move(arrive), held);
}

void Connection::Close() {
  owner_ = nullptr;
  if (server_host_ == nullptr) return;
  requests_.Send(*server_host_, [weak = weak_from_this()] {
    const auto self = weak.lock();
    if (!self) return;
    self->client_closed_ = true;
    self->HandleNext();
  });
}

void Connection::HandleNext() {
  if (handling_ || !accepted_) return;
  if (inbound_.empty()) {
    if (client_closed_) Detach();
    return;
  }
  const auto [call, fate, refusal] = inbound_.front();
  if (fate == Interference::kDrop) return Reset();
  handling_ = true;
  call->origin = weak_from_this();
  if (fate == Interference::kRefuse) return call->Refuse(refusal);
  listener_.server->Handle(call);
}

void Connection::OnAnswered() {
  if (!accepted_ || server_host_->dead()) return;
  const Inbound answered = std::move(inbound_.front());
  inbound_.pop_front();
  handling_ = false;
  Interference interference = answered.fate == Interference::kRefuse
                                  ? Interference()
                                  : Intercept(/*answered=*/true, *answered.call);
  if (!accepted_ || server_host_->dead()) return;
  if (interference.kind == Interference::kLoseReply) return Reset();
  const bool held =
      interference.kind == Interference::kHoldReply && answered.call->expects_response;
  if (held) interference.on_held([self = shared_from_this()] { self->replies_.Release(); });
  if (answered.call->expects_response) TellOwner(&ConnectionOwner::OnResponse, held);
  // Not from here: the broker is in the middle of whatever answered.
  if (!inbound_.empty() || client_closed_)
    server_host_->After(0us, [self = shared_from_this()] { self->HandleNext(); });
}

void Connection::Reset() {
  if (!accepted_) return;
  TellOwner(&ConnectionOwner::OnBroken);
  inbound_.clear();
  Detach();
}

void Connection::TellOwner(void (ConnectionOwner::*event)(), bool held) {
  auto tell = [weak = weak_from_this(), event] {
    const auto self = weak.lock();
    if (self && self->owner_ != nullptr) (self->owner_->*event)();
  };
  replies_.Send(client_, std::move(tell), held);
}

// The caller holds a reference.
void Connection::Detach() { listener_.connections.erase(*std::exchange(accepted_, std::nullopt)); }

}  // namespace ksim::sim
