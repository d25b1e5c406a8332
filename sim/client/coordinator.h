// A client's dealings with the coordinator of one group or transactional id, over a connection of
// its own, as in librdkafka.

#ifndef SIM_CLIENT_COORDINATOR_H_
#define SIM_CLIENT_COORDINATOR_H_

#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "sim/client/cluster_view.h"
#include "sim/protocol/group_messages.h"

namespace ksim::sim {

// The response's own error, or else the first of its partitions'.
template <typename Response>
ErrorCode FirstError(const Response& response) {
  if constexpr (requires { response.partitions; }) {
    for (const auto& partition : response.partitions) {
      if (partition.error != ErrorCode::kNone &&
          partition.error != ErrorCode::kOperationNotAttempted)
        return partition.error;
    }
  }
  return response.error;
}

class Coordinator {
 public:
  Coordinator(ClusterView& view, std::string key, bool transactional);

  // Whether the same request may succeed later, here or at another broker.
  static bool IsPassing(ErrorCode error);

  BrokerId broker() const { return broker_; }
  // Whether a request was sent again while its first copy might still arrive.
  bool resent_unanswered() const { return resent_unanswered_; }
  void ForgetResends() { resent_unanswered_ = false; }

  // Sends once, when there is a coordinator. Ends with kWaitCoord if there is none by `deadline`.
  template <typename RequestType>
  void Send(RequestType request, Time deadline, Time timeout, OnResponseTo<RequestType> done) {
    WithChannel(deadline, [this, request = std::move(request), timeout,
                           done = std::move(done)](Channel* line) mutable {
      if (line == nullptr) {
        auto response = ErrorFor(request, ErrorCode::kWaitCoord);
        return done(request, response);
      }
      line->Send(std::move(request), timeout,
                 [this, broker = line->broker(), done = std::move(done)](const RequestType& sent,
                                                                         auto& response) mutable {
                   Note(broker, FirstError(response));
                   done(sent, response);
                 });
    });
  }

  // Sends again after each passing error, until `deadline`.
  template <typename RequestType>
  void SendPersistently(RequestType request, Time deadline, OnResponseTo<RequestType> done,
                        int attempts = 1) {
    Send(std::move(request), deadline, view_.request_timeout(),
         [this, deadline, attempts, done = std::move(done)](const RequestType& sent,
                                                            auto& response) mutable {
           const ErrorCode error = FirstError(response);
           if (!IsPassing(error) || view_.host().now() >= deadline) return done(sent, response);
           resent_unanswered_ |= Unanswered(error);
           Later(error == ErrorCode::kConcurrentTransactions ? kConcurrentBackoff
                                                             : view_.Backoff(attempts),
                 [this, sent, deadline, attempts, done = std::move(done)]() mutable {
                   SendPersistently(sent, deadline, std::move(done), attempts + 1);
                 });
         });
  }

 private:
  static constexpr Time kConcurrentBackoff = 20ms;

  struct Waiting {
    Time deadline;
    absl::AnyInvocable<void(Channel*)> use;
  };

  void WithChannel(Time deadline, absl::AnyInvocable<void(Channel*)> use);
  void Note(BrokerId broker, ErrorCode error);
  void Later(Time delay, Callback callback);
  void Find();
  void OnFound(const FindCoordinatorResponse& response);
  void ExpireWaiting();

  ClusterView& view_;
  const FindCoordinatorRequest query_;
  BrokerId broker_ = kNoBroker;
  bool finding_ = false;
  int failed_finds_ = 0;
  bool resent_unanswered_ = false;
  std::map<BrokerId, Channel> channels_;
  std::list<Waiting> waiting_;
  Timer find_timer_;
  Timer expiry_timer_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace ksim::sim

#endif  // SIM_CLIENT_COORDINATOR_H_
