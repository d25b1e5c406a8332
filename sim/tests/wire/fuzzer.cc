// libFuzzer's entry point. The script `fuzz` builds and runs it.

#include "sim/tests/wire/rig.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  ksim::sim::wire::Converse(std::string(data, size));
  return 0;
}
