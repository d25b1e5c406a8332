// `ksim report`: draws a trace as a timeline page.

#ifndef CLI_REPORT_H_
#define CLI_REPORT_H_

#include <filesystem>

#include "absl/status/status.h"

namespace ksim::cli {

// Writes nothing unless the whole trace is sound.
absl::Status WriteReport(const std::filesystem::path& trace, const std::filesystem::path& page);

}  // namespace ksim::cli

#endif  // CLI_REPORT_H_
