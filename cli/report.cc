#include "cli/report.h"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "fault/read_file.h"
#include "fault/report/page.h"
#include "kafka/status_macros.h"

namespace ksim::cli {

absl::Status WriteReport(const std::filesystem::path& trace, const std::filesystem::path& page) {
  if (std::error_code missing; std::filesystem::equivalent(trace, page, missing))
    return absl::InvalidArgumentError(
        "the page would replace the trace; name another with --output");
  KSIM_ASSIGN_OR_RETURN(const std::string text, fault::ReadFile(trace, fault::kMaxTraceBytes));
  KSIM_ASSIGN_OR_RETURN(const std::string html,
                        fault::TimelinePage(text, trace.filename().string()));
  if ((std::ofstream(page, std::ios::binary) << html).flush()) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write " + page.string());
}

}  // namespace ksim::cli
