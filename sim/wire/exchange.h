// One request from an outside client, the calls that it makes of a broker, and its response.

#ifndef SIM_WIRE_EXCHANGE_H_
#define SIM_WIRE_EXCHANGE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "sim/protocol/call.h"
#include "sim/wire/fields.h"
#include "sim/wire/frames.h"

namespace ksim::sim::wire {

// Describes a response, once the broker has answered every call.
using Reply = absl::AnyInvocable<void(Fields& out) const>;

class Exchange {
 public:
  // The topics, groups or transactions that one request may name.
  static constexpr size_t kMaxCalls = 10'000;

  Exchange(const Directory& directory, BrokerId broker, Frame frame)
      : directory_(directory), broker_(broker), frame_(std::move(frame)), ids_(directory) {}

  // Fails where Kafka would close the connection.
  absl::Status Decode();
  const std::string& client_id() const { return client_id_; }
  const std::vector<std::shared_ptr<Call>>& calls() const { return calls_; }
  // The response with its length, or no bytes if none is due. Nothing if it cannot be encoded.
  std::optional<Output> Encode();

  // For the APIs.

  const Directory& directory() const { return directory_; }
  BrokerId broker() const { return broker_; }
  const Frame& frame() const { return frame_; }
  TopicIds& ids() { return ids_; }

  // The call goes to the broker, unless the rest of the frame is bad or `refusal` answers it here.
  template <typename RequestType>
  CallRef<RequestType> Ask(RequestType request, ErrorCode refusal = ErrorCode::kNone) {
    auto call = std::make_shared<CallOf<RequestType>>(std::move(request));
    refusal == ErrorCode::kNone ? calls_.push_back(call) : call->SetError(refusal);
    return call;
  }

 private:
  const Directory& directory_;
  const BrokerId broker_;
  const Frame frame_;
  TopicIds ids_;
  Fields::Dialect dialect_;
  bool flexible_header_ = false;  // The response's.
  int32_t correlation_id_ = 0;
  std::string client_id_;
  std::vector<std::shared_ptr<Call>> calls_;
  Reply reply_;
};

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_EXCHANGE_H_
