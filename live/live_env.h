// The Env of a real process.

#ifndef LIVE_LIVE_ENV_H_
#define LIVE_LIVE_ENV_H_

#include "kafka/env.h"

namespace ksim::live {

// `config` with the live defaults under it.
Config WithDefaultBrokers(Config config);

}  // namespace ksim::live

#endif  // LIVE_LIVE_ENV_H_
