// The text that a task commits beside each offset, in Java's layout: Base64 of the version, the
// partition's time, and named numbers.

#ifndef STREAMS_PROCESSOR_COMMIT_METADATA_H_
#define STREAMS_PROCESSOR_COMMIT_METADATA_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "streams/bytes.h"

namespace ksim::streams::internal {

struct CommitMetadata {
  // Text in any other layout, as a tool that resets offsets leaves, reads as no metadata.
  static CommitMetadata Parse(std::string_view text);
  // Brokers take 4 KiB of metadata, so a number goes by a hash of its name.
  static std::string ShortName(std::string_view name);
  // The name of where a changelog ended at this commit.
  static std::string EndOf(std::string_view topic_id);

  std::string Serialize() const;

  Millis partition_time = kNoTime;
  std::map<std::string, int64_t> numbers{};
};

}  // namespace ksim::streams::internal

#endif  // STREAMS_PROCESSOR_COMMIT_METADATA_H_
