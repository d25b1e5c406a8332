// The machine's own disk.

#ifndef LIVE_LOCAL_FILES_H_
#define LIVE_LOCAL_FILES_H_

#include <memory>

#include "kafka/files.h"

namespace ksim::live {

std::unique_ptr<FileSystem> NewLocalFileSystem();

}  // namespace ksim::live

#endif  // LIVE_LOCAL_FILES_H_
