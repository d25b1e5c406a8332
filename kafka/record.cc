#include "kafka/record.h"

#include <ostream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace ksim {
namespace {

std::string Quoted(NullableBytes bytes) {
  return bytes ? absl::StrCat("\"", absl::CHexEscape(*bytes), "\"") : "null";
}

}  // namespace

std::string ToString(const TopicPartition& partition) {
  return absl::StrCat(partition.topic, "/", partition.partition);
}

std::string ToString(const std::vector<TopicPartition>& partitions) {
  std::string text;
  for (const TopicPartition& partition : partitions) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", ToString(partition));
  }
  return text.empty() ? "no partitions" : text;
}

std::ostream& operator<<(std::ostream& out, const TopicPartition& partition) {
  return out << ToString(partition);
}

std::ostream& operator<<(std::ostream& out, const OffsetAndMetadata& position) {
  out << position.offset;
  return position.metadata.empty() ? out : out << " " << Quoted(position.metadata);
}

const Header* Record::FindHeader(std::string_view header_key) const {
  const Header* last = nullptr;
  for (const Header& header : headers) {
    if (header.key == header_key) last = &header;
  }
  return last;
}

std::ostream& operator<<(std::ostream& out, const Record& record) {
  return out << record.topic_partition() << "@" << record.offset << " " << Quoted(record.key) << "="
             << Quoted(record.value);
}

}  // namespace ksim
