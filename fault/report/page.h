// Draws a trace, as History::WriteTrace writes it, as one HTML page that needs nothing else.

#ifndef FAULT_REPORT_PAGE_H_
#define FAULT_REPORT_PAGE_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace ksim::fault {

// A browser cannot hold a much longer string.
inline constexpr size_t kMaxTraceBytes = size_t{256} << 20;

// `name` is the page's title. An error starts with "NAME:LINE: ".
absl::StatusOr<std::string> TimelinePage(std::string_view trace, std::string_view name);

}  // namespace ksim::fault

#endif  // FAULT_REPORT_PAGE_H_
