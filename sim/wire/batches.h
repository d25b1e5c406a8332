// Record batches at the TCP edge, the only place where their checksums exist.

#ifndef SIM_WIRE_BATCHES_H_
#define SIM_WIRE_BATCHES_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "sim/protocol/log_messages.h"
#include "sim/wire/fields.h"

namespace ksim::sim::wire {

// Checks what a producer sent, so that brokers can trust every batch in their logs.
class BatchInspector {
 public:
  // One request's batches stay in `frame`, and may decompress to `max_bytes` between them.
  BatchInspector(std::shared_ptr<const void> frame, int64_t max_bytes, bool allows_zstd)
      : frame_(std::move(frame)), bytes_left_(max_bytes), allows_zstd_(allows_zstd) {}

  // Sets the batch of `write`, and its defect if it has one.
  void Read(std::string_view bytes, ProduceRequest::Partition& write);

 private:
  ErrorCode Parse(std::string_view bytes, RecordBatch& batch);
  ErrorCode CheckRecords(RecordBatch& batch);

  std::shared_ptr<const void> frame_;
  int64_t bytes_left_;
  bool allows_zstd_;
};

// Writes a field of type RECORDS.
void WriteBatches(Fields& out, const std::vector<StoredBatch>& batches);

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_BATCHES_H_
