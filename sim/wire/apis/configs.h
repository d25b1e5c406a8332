// Settings as the wire lists them.

#ifndef SIM_WIRE_APIS_CONFIGS_H_
#define SIM_WIRE_APIS_CONFIGS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "sim/protocol/topic_messages.h"

namespace ksim::sim::wire {

struct Setting {
  std::string name;
  std::string value;
  int8_t source = 0;  // Kafka's ConfigSource.
};

// By name, each with the value that is in force.
std::vector<Setting> ListSettings(const DescribeConfigsResponse& described);

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_APIS_CONFIGS_H_
