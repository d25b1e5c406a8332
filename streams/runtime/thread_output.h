// A stream thread's producer, and under exactly-once its transactions.

#ifndef STREAMS_RUNTIME_THREAD_OUTPUT_H_
#define STREAMS_RUNTIME_THREAD_OUTPUT_H_

#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "streams/processor/deployment.h"
#include "streams/runtime/failures.h"

namespace ksim::streams::internal {

// Its calls wait out an outage, until the instance has been told to stop for some seconds.
class ThreadOutput final : public Output {
 public:
  ThreadOutput(Deployment& deployment, const StopFlag& stop, Admin& admin, Config config);

  // Before first use and after any failure. Once it succeeds, whatever was sent before has either
  // been committed or never will be.
  absl::Status Reset();

  absl::Status Send(const ProducerRecord& record, DeliveryCallback done) override;
  absl::StatusOr<int32_t> PartitionCount(const std::string& topic) override;

  void ServeReports() { producer_->Poll(); }
  absl::Status Flush();
  absl::Status CommitTransaction(const Offsets& offsets, const GroupMetadata& group);
  // Leaves no transaction open, as far as the brokers can be reached.
  void Close();

 private:
  absl::Status Begin();
  absl::Status Abandon();
  absl::Status InitTransactions();
  absl::Status Awaited(absl::FunctionRef<absl::Status(absl::Duration)> call);

  Env& env_;
  const StopFlag& stop_;
  Admin& admin_;
  const Config config_;
  const bool transactional_;
  Owned<Producer> producer_;
  bool in_transaction_ = false;
  bool ever_ready_ = false;
  std::optional<absl::Duration> give_up_at_;
  struct KnownCount {
    int32_t partitions;
    absl::Duration until;
  };
  std::map<std::string, KnownCount> counts_;
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_RUNTIME_THREAD_OUTPUT_H_
