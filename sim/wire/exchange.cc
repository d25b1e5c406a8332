#include "sim/wire/exchange.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "sim/wire/apis/apis.h"

namespace ksim::sim::wire {

absl::Status Exchange::Decode() {
  ByteReader header(frame_.bytes);
  const auto key = header.Int<int16_t>();
  const auto version = header.Int<int16_t>();
  correlation_id_ = header.Int<int32_t>();
  client_id_ = header.String();
  if (!header.ok()) return absl::InvalidArgumentError("a request has no whole header");

  const auto* api = std::ranges::find(kApis, key, &Api::key);
  if (api == kApis.end()) return absl::UnimplementedError(absl::StrCat("no API has key ", key));
  const auto subject = [&] { return absl::StrCat(api->name, " version ", version); };
  const bool negotiates = api->decode == ApiVersions;
  if (version < api->min_version || version > api->max_version) {
    if (!negotiates) return absl::UnimplementedError(subject() + " is not supported");
    reply_ = RefuseApiVersions(*api);
    return absl::OkStatus();
  }

  dialect_ = {version, version >= api->first_flexible};
  flexible_header_ = dialect_.flexible && !negotiates;
  Fields in(dialect_, ids_, header.rest());
  in.Struct([] {});  // The header's tagged fields.
  in.Struct([&] { reply_ = api->decode(*this, in); });
  if (in.ok() && calls_.size() <= kMaxCalls) return absl::OkStatus();
  return absl::InvalidArgumentError(subject() + " is malformed, or lists too much");
}

std::optional<Output> Exchange::Encode() {
  Output output;
  if (!reply_) return output;
  output.bytes.reserve(256);
  Fields out(dialect_, ids_, output);
  out(int32_t{0}, correlation_id_);
  if (flexible_header_) out.Struct([] {});
  out.Struct([&] { reply_(out); });

  size_t size = output.bytes.size() - sizeof(int32_t);
  for (const Output::Loan& loan : output.loans) size += loan.batch->records().size();
  if (!out.ok() || size > INT32_MAX) return std::nullopt;
  output.bytes.replace(0, sizeof(int32_t), ByteWriter().Count(size).Take());
  return output;
}

}  // namespace ksim::sim::wire
