#include "conformance/contract/real/kafka_process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "conformance/contract/real/socket.h"

namespace ksim::contract {
namespace {

absl::Status RunLauncher(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "tools/kafka/kafka");
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  if (posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ) == 0 &&
      waitpid(child, &status, 0) == child && status == 0) {
    return absl::OkStatus();
  }
  return absl::InternalError(
      absl::StrCat("failed: ", arguments[0], " ", arguments[1], " ", arguments[2]));
}

// Below the kernel's range for outgoing connections, which could take a crashed broker's port.
int FirstOfFreePorts(int count) {
  std::random_device random;
  while (true) {
    const int first = 20'000 + 10 * static_cast<int>(random() % 1'200);
    int free = 0;
    while (free < count && Socket::Connect(first + free) == nullptr) ++free;
    if (free == count) return first;
  }
}

}  // namespace

KafkaProcess::KafkaProcess(std::string_view name, int brokers) {
  const char* root = std::getenv("KSIM_KAFKA_DIR");
  ABSL_CHECK(root != nullptr) << "run this test through tools/kafka/test";
  directory_ = absl::StrCat(root, "/", name);
  std::filesystem::create_directories(directory_);
  const int first = FirstOfFreePorts(brokers + 2);
  for (int i = 0; i < brokers; ++i) ports_.push_back(first + i);
}

KafkaProcess::~KafkaProcess() { RunLauncher({"stop", directory_}).IgnoreError(); }

absl::Status KafkaProcess::Start(const Config& broker_config) {
  std::vector<std::string> arguments = {"start", directory_, absl::StrCat(ports_[0]),
                                        absl::StrCat(ports_.size())};
  for (const auto& [key, value] : broker_config) arguments.push_back(absl::StrCat(key, "=", value));
  return RunLauncher(std::move(arguments));
}

absl::Status KafkaProcess::Perform(Step step) const {
  constexpr const char* kCommands[] = {"kill", "shutdown", "up", "stall", "resume"};
  return RunLauncher(
      {kCommands[static_cast<int>(step.action)], directory_, absl::StrCat(step.broker)});
}

absl::Status KafkaProcess::RunTool(const std::string& java_class,
                                   std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"run", java_class});
  return RunLauncher(std::move(arguments));
}

absl::Status KafkaProcess::Reassign(const TopicPartition& partition,
                                    const std::vector<BrokerId>& replicas) const {
  const std::string plan = absl::StrCat(directory_, "/", partition.topic, ".json");
  std::ofstream(plan) << R"({"version":1,"partitions":[{"topic":")" << partition.topic
                      << R"(","partition":)" << partition.partition << R"(,"replicas":[)"
                      << absl::StrJoin(replicas, ",") << "]}]}";
  return RunTool("org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
                 {"--bootstrap-server", bootstrap_servers(), "--reassignment-json-file", plan,
                  "--execute", "--additional"});
}

}  // namespace ksim::contract
