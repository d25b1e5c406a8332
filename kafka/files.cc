#include "kafka/files.h"

#include <algorithm>

#include "kafka/status_macros.h"

namespace ksim {

absl::StatusOr<std::string> FileSystem::ReadAll(const std::string& path) {
  KSIM_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, Open(path, Mode::kRead));
  KSIM_ASSIGN_OR_RETURN(const Info info, Stat(path));
  std::string contents(info.size_bytes, '\0');
  KSIM_ASSIGN_OR_RETURN(const size_t size, file->Read(0, absl::MakeSpan(contents)));
  contents.resize(size);
  return contents;
}

absl::Status FileSystem::WriteAll(const std::string& path, std::string_view contents) {
  const std::string draft = path + ".tmp";
  KSIM_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, Open(draft, Mode::kReplace));
  KSIM_RETURN_IF_ERROR(file->Append(contents));
  KSIM_RETURN_IF_ERROR(file->Sync());
  KSIM_RETURN_IF_ERROR(Rename(draft, path));
  const size_t slash = path.rfind('/');
  return SyncDirectory(slash == std::string::npos ? "."
                                                  : path.substr(0, std::max<size_t>(slash, 1)));
}

}  // namespace ksim
