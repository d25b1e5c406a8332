// One request and its response, on their way between a client and a broker.

#ifndef SIM_PROTOCOL_CALL_H_
#define SIM_PROTOCOL_CALL_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "kafka/error.h"
#include "kafka/record.h"
#include "sim/protocol/request.h"

namespace ksim::sim {

// As a group's description shows it.
struct Client {
  std::string id;
  std::string host;
};

// Where a call came from, and its response goes.
class Origin {
 public:
  virtual ~Origin() = default;

  virtual Client client() const = 0;
  // Called once for each call, in the order of their arrival.
  virtual void OnAnswered() = 0;
  // Closes the connection, as a broker does when it cannot report an error.
  virtual void Reset() = 0;
};

class Call {
 public:
  virtual ~Call() = default;

  virtual Request kind() const = 0;
  // Whether the request names the topic, and the partition if one is given.
  virtual bool Touches(std::string_view topic, std::optional<int32_t> partition) const = 0;
  // Makes the response say `error`, for the whole and for each partition.
  virtual void SetError(ErrorCode error) = 0;

  // Sends the response as it stands.
  void Answer() {
    if (const auto to = std::exchange(origin, {}).lock()) to->OnAnswered();
  }
  // Answers with one code, which may be kNone, for the whole and for each partition.
  void Conclude(ErrorCode outcome) {
    SetError(outcome);
    Answer();
  }
  void Refuse(ErrorCode error) { Conclude(error); }

  Client client() const {
    const auto from = origin.lock();
    return from ? from->client() : Client();
  }

  std::weak_ptr<Origin> origin;
  bool expects_response = true;  // Not under acks=0.
};

inline const TopicPartition& PartitionOf(const TopicPartition& partition) { return partition; }
template <typename Entry>
const TopicPartition& PartitionOf(const Entry& entry) {
  return entry.partition;
}

template <typename RequestType>
typename RequestType::Response ErrorFor(const RequestType& request, ErrorCode error) {
  typename RequestType::Response response{.error = error};
  if constexpr (requires { response.partitions; }) {
    for (const auto& entry : request.partitions) {
      response.partitions.push_back({.partition = PartitionOf(entry), .error = error});
    }
  }
  return response;
}

template <typename RequestType>
class CallOf final : public Call {
 public:
  explicit CallOf(RequestType request) : request(std::move(request)) {}

  Request kind() const override { return RequestType::kKind; }

  bool Touches(std::string_view topic, std::optional<int32_t> partition) const override {
    if constexpr (requires { request.partitions; }) {
      return std::ranges::any_of(request.partitions, [&](const auto& entry) {
        const TopicPartition& named = PartitionOf(entry);
        return named.topic == topic && named.partition == partition.value_or(named.partition);
      });
    } else if constexpr (requires { request.topic; }) {
      return request.topic == topic;
    } else if constexpr (requires { request.topics; }) {
      return !request.topics || std::ranges::count(*request.topics, topic) > 0;
    } else {
      return false;
    }
  }

  void SetError(ErrorCode error) override { response = ErrorFor(request, error); }

  void Reply(typename RequestType::Response answer) {
    response = std::move(answer);
    Answer();
  }

  const RequestType request;
  typename RequestType::Response response;
};

template <typename RequestType>
using CallRef = std::shared_ptr<CallOf<RequestType>>;

// A broker, as its connections see it.
class Server {
 public:
  virtual ~Server() = default;

  // Answers `call`, now or later.
  virtual void Handle(const std::shared_ptr<Call>& call) = 0;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_CALL_H_
