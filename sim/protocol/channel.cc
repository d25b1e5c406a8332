#include "sim/protocol/channel.h"

#include <algorithm>

#include "sim/kernel/fiber.h"

namespace ksim::sim {

Channel::Channel(Host& host, Transport& transport, BrokerId broker, const ChannelOptions& options)
    : host_(host),
      transport_(transport),
      broker_(broker),
      options_(options),
      backoff_(options.reconnect_backoff),
      pump_(host, [this] { Pump(); }),
      timeout_(host, [this] { OnTimeout(); }) {}

Channel::~Channel() {
  if (connection_) connection_->Close();
}

void Channel::WhenConnected(Callback done) {
  on_connect_ = std::move(done);
  pump_.ArmBy(host_.now());
}

void Channel::Enqueue(Pending pending) {
  timeout_.ArmBy(pending.deadline);
  // A fault may kill the sender, which must not happen under the application's own stack.
  const bool at_once = connected_ && unsent_.empty() && pending.call->expects_response &&
                       Fiber::current() == nullptr && host_.running();
  if (at_once) {
    connection_->Send(in_flight_.emplace_back(std::move(pending)).call);
  } else {
    unsent_.push_back(std::move(pending));
    pump_.ArmBy(host_.now());
  }
}

void Channel::Pump() {
  if (connected_ && on_connect_) std::exchange(on_connect_, nullptr)();
  while (connected_ && !unsent_.empty()) {
    if (!host_.running()) return pump_.ArmBy(host_.now());
    Pending pending = std::move(unsent_.front());
    unsent_.pop_front();
    connection_->Send(pending.call);
    if (pending.call->expects_response) {
      in_flight_.push_back(std::move(pending));
    } else if (!host_.dead()) {
      pending.finish(ErrorCode::kNone);
    }
  }
  if (connection_ || (unsent_.empty() && !on_connect_)) return;
  if (host_.now() < next_attempt_) return pump_.ArmAt(next_attempt_);

  // librdkafka's backoff: doubling, with a jitter of -25% to +50%, and forgotten after a long
  // peace.
  if (next_attempt_ + options_.reconnect_backoff_max < host_.now())
    backoff_ = options_.reconnect_backoff;
  next_attempt_ = host_.now() + std::min(host_.random().Between(backoff_ * 3 / 4, backoff_ * 3 / 2),
                                         options_.reconnect_backoff_max);
  backoff_ = std::min(2 * backoff_, options_.reconnect_backoff_max);
  connection_ = std::make_shared<Connection>(transport_, host_, options_.client_id, broker_,
                                             static_cast<ConnectionOwner&>(*this));
  connection_->Open();
  setup_deadline_ = host_.now() + options_.setup_timeout;
  timeout_.ArmBy(setup_deadline_);
}

void Channel::OnConnected() {
  connected_ = true;
  failure_reported_ = false;
  setup_deadline_ = kNever;
  Pump();
}

void Channel::OnResponse() {
  Pending answered = std::move(in_flight_.front());
  in_flight_.pop_front();
  answered.finish(ErrorCode::kNone);
}

void Channel::OnBroken() {
  Fail(connected_ ? "the connection was reset" : "the connection was refused");
}

// The timer is left armed for requests that were answered in time, and finds nothing to do.
void Channel::OnTimeout() {
  const auto expired = [&](const Pending& pending) { return pending.deadline <= host_.now(); };
  if (setup_deadline_ <= host_.now()) return Fail("connecting timed out");
  if (std::ranges::any_of(in_flight_, expired)) return Fail("a request timed out");
  std::list<Pending> late;
  for (auto next = unsent_.begin(); next != unsent_.end();) {
    const auto pending = next++;
    if (expired(*pending)) late.splice(late.end(), unsent_, pending);
  }
  ArmTimeout();
  for (Pending& pending : late) pending.finish(kNeverSent);
}

void Channel::ArmTimeout() {
  timeout_.ArmAt(setup_deadline_);
  for (const Pending& pending : in_flight_) timeout_.ArmBy(pending.deadline);
  for (const Pending& pending : unsent_) timeout_.ArmBy(pending.deadline);
}

void Channel::Fail(std::string_view why) {
  std::exchange(connection_, nullptr)->Close();
  connected_ = false;
  setup_deadline_ = kNever;
  timeout_.Cancel();
  std::list<Pending> in_flight = std::exchange(in_flight_, {});
  std::list<Pending> unsent = std::exchange(unsent_, {});
  Callback on_connect = std::exchange(on_connect_, nullptr);
  if (!std::exchange(failure_reported_, true) && options_.on_failure)
    options_.on_failure(broker_, why);
  for (Pending& pending : in_flight) {
    pending.finish(pending.deadline <= host_.now() ? ErrorCode::kTimedOut : ErrorCode::kTransport);
  }
  for (Pending& pending : unsent) pending.finish(kNeverSent);
  if (on_connect) on_connect();
}

}  // namespace ksim::sim
