// Stream processing, with Kafka Streams' vocabulary and results. docs/streams.md is the guide.
//
// Describe the work with a Builder, and run its Topology on any Env: live, simulated, or in
// testdriver/topology/driver.h. examples/word_count is a whole application.

#ifndef STREAMS_STREAMS_H_
#define STREAMS_STREAMS_H_

#include "streams/dsl/builder.h"            // IWYU pragma: export
#include "streams/runtime/kafka_streams.h"  // IWYU pragma: export

#endif  // STREAMS_STREAMS_H_
