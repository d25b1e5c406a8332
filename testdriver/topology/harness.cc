#include "testdriver/topology/harness.h"

#include "absl/strings/str_cat.h"

namespace ksim::streams::internal {

TestTopic::TestTopic(Harness& harness, std::string name, Codec key, Codec value)
    : harness_(&harness), name_(std::move(name)), key_(std::move(key)), value_(std::move(value)) {
  for (const Codec* codec : {&key_, &value_}) {
    if (codec->usable()) continue;
    throw std::invalid_argument(
        absl::StrCat("topic ", name_, " needs a serde for ", TypeName(*codec->type)));
  }
}

void TestTopic::Write(Ref key, Ref value, ProducerRecord rest) const {
  const std::optional<std::string> key_bytes = key_.Encode(key);
  const std::optional<std::string> value_bytes = value_.Encode(value);
  rest.topic = name_;
  rest.key = key_bytes;
  rest.value = value_bytes;
  harness_->Write(rest);
}

void TestTopic::Read(const std::function<void(Ref, Ref, const Record&)>& visit) const {
  for (const Record& record : harness_->Read(name_)) {
    try {
      visit(key_.Decode(record.key).get(), value_.Decode(record.value).get(), record);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(absl::StrCat("reading ", ToString(record.topic_partition()),
                                               " at offset ", record.offset, ": ", error.what()));
    }
  }
}

void TestTopic::ThrowUnexpectedNull(const Record& record) const {
  throw std::invalid_argument(
      absl::StrCat("its ", record.key ? "value" : "key", " is null; use Read to see nulls"));
}

}  // namespace ksim::streams::internal
