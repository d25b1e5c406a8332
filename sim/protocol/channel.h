// A client's line to one broker: it connects on demand, backs off, and times requests out.

#ifndef SIM_PROTOCOL_CHANNEL_H_
#define SIM_PROTOCOL_CHANNEL_H_

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <utility>

#include "sim/kernel/scheduler.h"
#include "sim/protocol/call.h"
#include "sim/protocol/transport.h"

namespace ksim::sim {

struct ChannelOptions {
  std::string client_id;
  Time setup_timeout = 30s;
  Time reconnect_backoff = 100ms;
  Time reconnect_backoff_max = 10s;
  // Told of the first failure after each success.
  std::function<void(BrokerId, std::string_view why)> on_failure;
};

// A request that gets no response ends with one of these. Only the first was surely not applied.
inline constexpr ErrorCode kNeverSent = ErrorCode::kBrokerNotAvailable;
inline bool Unanswered(ErrorCode error) {
  return error == ErrorCode::kTransport || error == ErrorCode::kTimedOut;
}
inline bool Unreachable(ErrorCode error) { return error == kNeverSent || Unanswered(error); }

template <typename RequestType>
using OnResponseTo = std::type_identity_t<
    absl::AnyInvocable<void(const RequestType&, typename RequestType::Response&)>>;

class Channel final : ConnectionOwner {
 public:
  // `options` must outlive the channel.
  Channel(Host& host, Transport& transport, BrokerId broker, const ChannelOptions& options);
  // Runs no callback.
  ~Channel() override;

  // `done` runs once, in a later event. A timeout closes the connection, and so fails the rest.
  template <typename RequestType>
  void Send(RequestType request, Time timeout, OnResponseTo<RequestType> done,
            bool expects_response = true) {
    auto call = std::make_shared<CallOf<RequestType>>(std::move(request));
    call->expects_response = expects_response;
    auto finish = [call = call.get(), done = std::move(done)](ErrorCode failure) mutable {
      if (failure == ErrorCode::kNone) return done(call->request, call->response);
      // The broker may yet write the call's own response.
      auto response = ErrorFor(call->request, failure);
      done(call->request, response);
    };
    Enqueue({std::move(call), std::move(finish), host_.now() + timeout});
  }

  BrokerId broker() const { return broker_; }
  bool connected() const { return connected_; }
  // Since it was last connected.
  bool has_failed() const { return failure_reported_; }
  size_t pending() const { return unsent_.size() + in_flight_.size(); }
  // When a request could leave, at the earliest.
  Time ready_at() const { return connected_ ? Time(0) : next_attempt_; }
  // Starts connecting, if need be; `done` runs when that has succeeded or failed.
  void WhenConnected(Callback done);

 private:
  struct Pending {
    std::shared_ptr<Call> call;
    absl::AnyInvocable<void(ErrorCode failure)> finish;
    Time deadline;
  };

  void Enqueue(Pending pending);
  void Pump();
  void OnTimeout();
  void Fail(std::string_view why);
  void ArmTimeout();

  void OnConnected() override;
  void OnResponse() override;
  void OnBroken() override;

  Host& host_;
  Transport& transport_;
  const BrokerId broker_;
  const ChannelOptions& options_;

  std::shared_ptr<Connection> connection_;
  bool connected_ = false;
  bool failure_reported_ = false;
  Time setup_deadline_ = kNever;
  Time next_attempt_{0};
  Time backoff_;
  std::list<Pending> unsent_;
  std::list<Pending> in_flight_;
  Callback on_connect_;
  Timer pump_;
  Timer timeout_;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_CHANNEL_H_
