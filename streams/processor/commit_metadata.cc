#include "streams/processor/commit_metadata.h"

#include "absl/strings/escaping.h"

namespace ksim::streams::internal {
namespace {

constexpr int64_t kVersion = 2;

}  // namespace

CommitMetadata CommitMetadata::Parse(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape(text, &bytes) || !bytes.starts_with(char{kVersion})) return {};
  try {
    ByteReader reader(std::string_view(bytes).substr(1));
    CommitMetadata metadata{.partition_time = reader.Number()};
    for (int64_t left = reader.rest().empty() ? 0 : reader.Number(4); left > 0; --left) {
      const std::string name(reader.Field().value_or(""));
      metadata.numbers[name] = reader.Number();
    }
    return metadata;
  } catch (const std::invalid_argument&) {
    return {};
  }
}

std::string CommitMetadata::ShortName(std::string_view name) {
  return absl::Base64Escape(WithNumber("", Fingerprint(name), 6));
}

std::string CommitMetadata::EndOf(std::string_view topic_id) {
  return ShortName("end/" + std::string(topic_id));
}

std::string CommitMetadata::Serialize() const {
  std::string bytes = WithNumber(WithNumber("", kVersion, 1), partition_time);
  if (!numbers.empty()) AppendNumber(bytes, static_cast<int64_t>(numbers.size()), 4);
  for (const auto& [name, number] : numbers) {
    AppendField(bytes, name);
    AppendNumber(bytes, number);
  }
  return absl::Base64Escape(bytes);
}

}  // namespace ksim::streams::internal
