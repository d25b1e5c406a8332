// One broker behind the wire codec, on virtual time and with no socket.

#ifndef SIM_TESTS_WIRE_RIG_H_
#define SIM_TESTS_WIRE_RIG_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/broker/cluster.h"
#include "sim/wire/conversation.h"

namespace ksim::sim::wire {

class Rig final : Conversation::Peer {
 public:
  // The broker has a topic "t" of two partitions.
  explicit Rig(const Config& settings = {});
  ~Rig() override;

  // Sends one frame, on a new connection if need be. Returns the response with its length, or
  // nothing if the connection was closed or a few seconds passed.
  std::optional<std::string> Send(std::string_view frame);
  // Makes the broker read back, sweep and compact all that it has stored.
  void RestartAndWait();

  const std::string& complaint() const { return complaint_; }
  const Directory& directory() const { return directory_; }

 private:
  void OnReady(Output response) override;
  void OnEnded(std::string_view complaint) override;
  void Await();

  Scheduler scheduler_{1};
  History history_{scheduler_};
  Transport transport_{scheduler_, /*instant=*/true};
  Cluster cluster_;
  const Directory directory_{cluster_, 1, "host", {{1, 9092}}};
  Host& client_ = scheduler_.NewHost("client");
  std::optional<Conversation> conversation_;
  std::optional<std::string> response_;
  std::string complaint_;
};

// The fuzzer's target: `input` is a connection's bytes. Checksums of batches are mended first.
void Converse(std::string input);

}  // namespace ksim::sim::wire

#endif  // SIM_TESTS_WIRE_RIG_H_
