// Correct applications for //bench:search. Each has three brokers and inputs of four partitions,
// which get their records in ten bursts over a minute.

#ifndef BENCH_SEARCH_JOBS_H_
#define BENCH_SEARCH_JOBS_H_

#include "fault/search/search.h"

namespace ksim::bench {

// 200 words, counted exactly once by two instances.
void WordCount(Simulation& sim);
// The same words, copied in transactions by two plain consumers.
void PlainLoop(Simulation& sim);
// Two streams, joined within a window by two instances.
void WindowedJoin(Simulation& sim);
// Plain clients that lean on each of the brokers' promises: idempotence, transactions over two
// topics, both group protocols, and isolation.
void Cluster(Simulation& sim);

}  // namespace ksim::bench

#endif  // BENCH_SEARCH_JOBS_H_
