// Reading a script or a trace from the real disk.

#ifndef FAULT_READ_FILE_H_
#define FAULT_READ_FILE_H_

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/status/statusor.h"

namespace ksim::fault {

// Stops soon after `most_bytes`, so a caller that finds more than that has not waited for the rest.
inline absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (char chunk[1 << 16]; file && text.size() <= most_bytes;)
    text.append(chunk, file.read(chunk, sizeof chunk).gcount());
  if (!file && !file.eof()) return absl::ErrnoToStatus(errno, "cannot read " + path.string());
  return text;
}

}  // namespace ksim::fault

#endif  // FAULT_READ_FILE_H_
