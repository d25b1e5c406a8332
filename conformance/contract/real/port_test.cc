// The contract suite on librdkafka, against ksim's own ports.

#include <future>
#include <latch>
#include <thread>

#include "conformance/contract/real/side_by_side.h"
#include "gtest/gtest.h"
#include "sim/wire/ports.h"

namespace ksim::contract {
namespace {

class ServedBrokers final : public Brokers {
 public:
  ServedBrokers(const std::string& name, int count) : count_(count) {
    directory_ = testing::TempDir() + name;
  }
  ~ServedBrokers() override { stop_.count_down(); }

  absl::Status Start(const Config& broker_config) override {
    std::promise<void> started;
    std::future<void> ready = started.get_future();
    thread_ = std::jthread([this, broker_config, started = std::move(started)]() mutable {
      Simulation sim({.brokers = count_, .broker_config = broker_config, .real_time = true});
      Ports ports(sim, {.keep_history = false});
      sim_ = &sim;
      open_ports_ = &ports;
      ports_ = ports.numbers();
      ports.ServeWhile([&] {
        started.set_value();
        stop_.wait();
      });
    });
    ready.get();
    return absl::OkStatus();
  }

  absl::Status Perform(Step step) const override {
    constexpr void (Broker::* kActions[])() const = {
        &Broker::Crash, &Broker::Shutdown, &Broker::Restart, &Broker::Stall, &Broker::Resume};
    open_ports_->Do([&] {
      const Broker broker = sim_->broker(step.broker);
      (broker.*kActions[static_cast<int>(step.action)])();
      if (step.action == Action::kShutdown) sim_->RunUntil([&] { return !broker.up(); });
    });
    return absl::OkStatus();
  }

  absl::Status Reassign(const TopicPartition& partition,
                        const std::vector<BrokerId>& replicas) const override {
    open_ports_->Do([&] { sim_->Reassign(partition, replicas); });
    return absl::OkStatus();
  }

 private:
  const int count_;
  Simulation* sim_ = nullptr;
  Ports* open_ports_ = nullptr;
  std::latch stop_{1};
  std::jthread thread_;
};

}  // namespace
}  // namespace ksim::contract

int main(int argc, char** argv) {
  const auto new_brokers = [](const std::string& name, int count) {
    return std::make_unique<ksim::contract::ServedBrokers>(name, count);
  };
  return ksim::contract::RunSideBySide(
      argc, argv, {new_brokers, /*clusters_are_dear=*/false, /*cases_at_once=*/48});
}
