// One of a case's nodes, for the files that need not parse JSON.

#ifndef CONFORMANCE_STREAMS_CASE_NODE_H_
#define CONFORMANCE_STREAMS_CASE_NODE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace ksim::conformance {

// Nested fields go by their paths: "/inputs/0", "/window/size". Every value is kept as text.
class CaseNode {
 public:
  explicit CaseNode(std::map<std::string, std::string> fields) : fields_(std::move(fields)) {}

  bool Has(const std::string& field) const { return fields_.contains("/" + field); }
  bool Flag(const std::string& field) const { return Or(field, "false") == "true"; }
  std::string Or(const std::string& field, const std::string& otherwise) const {
    return Has(field) ? (*this)[field] : otherwise;
  }
  const std::string& operator[](const std::string& field) const {
    if (!Has(field)) throw std::invalid_argument("a node lacks the field \"" + field + "\"");
    return fields_.at("/" + field);
  }
  int64_t Number(const std::string& field) const { return std::stoll((*this)[field]); }
  absl::Duration Millis(const std::string& field) const {
    return absl::Milliseconds(Number(field));
  }
  std::optional<absl::Duration> OptionalMillis(const std::string& field) const {
    return Has(field) ? std::optional(Millis(field)) : std::nullopt;
  }
  std::vector<std::string> List(const std::string& field) const {
    std::vector<std::string> items;
    const auto next = [&] { return field + "/" + std::to_string(items.size()); };
    while (Has(next())) items.push_back((*this)[next()]);
    return items;
  }

 private:
  std::map<std::string, std::string> fields_;
};

}  // namespace ksim::conformance

#endif  // CONFORMANCE_STREAMS_CASE_NODE_H_
