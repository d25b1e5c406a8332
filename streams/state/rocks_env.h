// Gives RocksDB an Env's files and background executor in place of the operating system's.

#ifndef STREAMS_STATE_ROCKS_ENV_H_
#define STREAMS_STATE_ROCKS_ENV_H_

#include <memory>

#include "kafka/env.h"
#include "rocksdb/env.h"

namespace ksim::streams::internal {

std::unique_ptr<rocksdb::Env> NewRocksEnv(Env& env);

}  // namespace ksim::streams::internal

#endif  // STREAMS_STATE_ROCKS_ENV_H_
