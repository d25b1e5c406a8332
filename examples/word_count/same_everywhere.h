// One test body, which runs on the topology driver, on a faulty cluster and on Apache Kafka.

#ifndef EXAMPLES_WORD_COUNT_SAME_EVERYWHERE_H_
#define EXAMPLES_WORD_COUNT_SAME_EVERYWHERE_H_

#include <cstdint>
#include <string>

#include "examples/word_count/word_count.h"
#include "gmock/gmock.h"
#include "testdriver/topology/harness.h"

namespace word_count {

inline void ExpectCountsToOutliveTheDisk(ksim::streams::Harness& harness) {
  using testing::Pair;
  auto lines = harness.Input<std::string, std::string>(kInputTopic);
  auto counts = harness.Output<std::string, int64_t>(kOutputTopic);
  const auto store = harness.Store<ksim::streams::KeyValueStore<std::string, int64_t>>(kStore);
  lines.PipeValue("To be  or to");
  EXPECT_THAT(counts.ReadKeyValues(), testing::UnorderedElementsAre(Pair("to", 1), Pair("be", 1),
                                                                    Pair("or", 1), Pair("to", 2)));
  harness.Restart(ksim::streams::LocalState::kLost);
  lines.Pipe("no line", std::nullopt);
  lines.PipeValue("be");
  EXPECT_THAT(counts.ReadKeyValues(), testing::ElementsAre(Pair("be", 2)));
  EXPECT_EQ(store.Get("to"), 2);
}

}  // namespace word_count

#endif  // EXAMPLES_WORD_COUNT_SAME_EVERYWHERE_H_
