// The first stream application: counts the words of a topic's lines.

#ifndef EXAMPLES_WORD_COUNT_WORD_COUNT_H_
#define EXAMPLES_WORD_COUNT_WORD_COUNT_H_

#include "kafka/env.h"
#include "streams/processor/topology.h"

namespace word_count {

inline constexpr const char* kInputTopic = "streams-plaintext-input";
// Each word, with its count so far as 8 big-endian bytes.
inline constexpr const char* kOutputTopic = "streams-wordcount-output";
inline constexpr const char* kStore = "counts";

// The same topology, written twice.
ksim::streams::Topology OnTheDsl();
ksim::streams::Topology OnTheProcessorApi();

// `settings`, over the application id `streams-wordcount` and no record cache.
ksim::Config WithDefaults(const ksim::Config& settings);

ksim::Application WordCount(const ksim::Config& settings = {});

}  // namespace word_count

#endif  // EXAMPLES_WORD_COUNT_WORD_COUNT_H_
