#include "fault/search/messages.h"

#include "fault/phrases.h"
#include "nlohmann/json.hpp"

// NOLINTBEGIN(readability-identifier-naming): the JSON library looks these names up.
template <>
struct nlohmann::adl_serializer<absl::Duration> {
  static void to_json(json& out, absl::Duration time) { out = absl::ToInt64Microseconds(time); }
  static void from_json(const json& in, absl::Duration& time) {
    time = absl::Microseconds(in.get<int64_t>());
  }
};

template <>
struct nlohmann::adl_serializer<ksim::fault::Spec> {
  static void to_json(json& out, const ksim::fault::Spec& spec) { out = ToString(spec); }
  static void from_json(const json& in, ksim::fault::Spec& spec) {
    spec = std::get<0>(
        ksim::fault::ParsePhrase(std::get<0>(ksim::fault::SplitWords(in.get<std::string>()))));
  }
};

namespace ksim::fault {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fired, spec, time, busy)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Job, plan, seed, faults, twice, traced, tallied)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunBegan, seed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LastWords, trace)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, seed, fired, promise, detail, story, trace, lost_writes,
                                   lost, duplicated, recovery, mistake, demands, kills)
// NOLINTEND(readability-identifier-naming)

namespace {

template <size_t Index = 0>
Message Alternative(size_t index, const nlohmann::json& json) {
  if constexpr (Index + 1 < std::variant_size_v<Message>) {
    if (index != Index) return Alternative<Index + 1>(index, json);
  }
  return json.get<std::variant_alternative_t<Index, Message>>();
}

}  // namespace

// CBOR, since texts need not be UTF-8.
std::string Encode(const Message& message) {
  std::string bytes(1, static_cast<char>(message.index()));
  nlohmann::json::to_cbor(
      std::visit([](const auto& body) { return nlohmann::json(body); }, message), bytes);
  return bytes;
}

Message Decode(std::string_view bytes) {
  return Alternative(static_cast<uint8_t>(bytes[0]), nlohmann::json::from_cbor(bytes.substr(1)));
}

}  // namespace ksim::fault
