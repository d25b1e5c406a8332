#include "sim/protocol/abort_filter.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace ksim::sim {

AbortFilter::AbortFilter(std::vector<AbortedTransaction> aborted) : ahead_(std::move(aborted)) {
  std::ranges::sort(ahead_, std::greater(), &AbortedTransaction::first_offset);
}

bool AbortFilter::IsAborted(const StoredBatch& stored) {
  for (; !ahead_.empty() && ahead_.back().first_offset < stored.next_offset(); ahead_.pop_back()) {
    aborting_.insert(ahead_.back().producer_id);
  }
  const RecordBatch& batch = *stored.batch;
  if (batch.control) aborting_.erase(batch.producer.id);
  return batch.transactional && aborting_.contains(batch.producer.id);
}

}  // namespace ksim::sim
