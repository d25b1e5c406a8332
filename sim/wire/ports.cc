#include "sim/wire/ports.h"

#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "boost/asio/executor_work_guard.hpp"
#include "boost/asio/post.hpp"
#include "sim/wire/listener.h"

namespace ksim {
namespace sim::wire {
namespace {

constexpr int kHighestPort = 65535;

asio::ip::address CheckOptions(World& world, const PortOptions& options) {
  if (world.scheduler().start() == 0us)
    throw SimulationError("outside clients need the real time: set SimulationOptions::real_time");

  if (world.scheduler().paced()) throw SimulationError("this simulation's ports are open already");
  const int highest = kHighestPort - world.cluster().size() + 1;
  for (const int port : {options.port, options.advertised_port}) {
    if (port < 0 || port > highest)
      throw SimulationError(absl::StrCat("the first port must be 0 to ", highest, ", not ", port));
  }
  error_code error;
  asio::ip::address address = asio::ip::make_address(options.bind, error);
  if (error) throw SimulationError(absl::StrCat("\"", options.bind, "\" is no IP address to bind"));
  if (address.is_unspecified() && options.advertised_host.empty()) {
    throw SimulationError(
        absl::StrCat("clients cannot connect to ", options.bind, ": give a host to advertise"));
  }
  return address;
}

}  // namespace
}  // namespace sim::wire

class Ports::Server {
 public:
  Server(sim::World& world, const PortOptions& options)
      : shared_{world,
                options,
                {world.scheduler(), io_},
                {world.cluster(), world.scheduler().start().count()}} {
    const auto address = sim::wire::CheckOptions(world, options);
    sim::wire::Directory& directory = shared_.directory;
    directory.host = options.advertised_host.empty() ? options.bind : options.advertised_host;
    for (BrokerId broker = 1; broker <= world.cluster().size(); ++broker) {
      const auto nth = [&](int first) { return first == 0 ? 0 : first + broker - 1; };
      auto& listener = listeners_.emplace_back(
          shared_, io_, broker, sim::wire::Tcp::endpoint(address, nth(options.port)));
      if (const std::string failure = listener.FollowBroker(); !failure.empty())
        throw SimulationError(failure);
      directory.ports[broker] =
          options.advertised_port == 0 ? listener.port() : nth(options.advertised_port);
    }
    world.transport().WatchListeners([this](BrokerId broker) {
      if (std::string failure = listeners_[broker - 1].FollowBroker(); !failure.empty())
        shared_.world.scheduler().Fail(std::move(failure));
    });
    world.scheduler().SetPacer(&shared_.clock);
  }

  ~Server() { Close(); }

  const sim::wire::Directory& directory() const { return shared_.directory; }
  const std::deque<sim::wire::Listener>& listeners() const { return listeners_; }

  void ServeWhile(const std::function<void()>& clients) {
    clients_done_ = false;
    SetServing(true);
    std::future<void> outcome = std::async(std::launch::async, [&] {
      const absl::Cleanup tell = [&] { boost::asio::post(io_, [this] { clients_done_ = true; }); };
      clients();
    });
    try {
      while (!clients_done_) {
        shared_.world.RunUntil([this] { return clients_done_ || !due_.empty(); }, sim::kNever);
        for (auto& action : std::exchange(due_, {})) action();
      }
    } catch (...) {
      // The clients must not wait for what will never come.
      SetServing(false);
      Close();
      io_.poll();
      due_.clear();
      throw;
    }
    SetServing(false);
    outcome.get();
  }

  void Do(const std::function<void()>& action) {
    std::packaged_task<void()> task(action);
    std::future<void> outcome = task.get_future();
    {
      const std::scoped_lock lock(mutex_);
      if (!serving_ || std::this_thread::get_id() == thread_)
        throw SimulationError("Ports::Do is for the clients of a running ServeWhile");
      boost::asio::post(
          io_, [this, task = std::move(task)]() mutable { due_.push_back(std::move(task)); });
    }
    outcome.get();
  }

 private:
  void SetServing(bool serving) {
    const std::scoped_lock lock(mutex_);
    serving_ = serving;
    thread_ = std::this_thread::get_id();
  }

  void Close() {
    shared_.world.scheduler().SetPacer(nullptr);
    shared_.world.transport().WatchListeners(nullptr);
    for (sim::wire::Listener& listener : listeners_) listener.Close();
    while (!shared_.sessions.empty()) (*shared_.sessions.begin())->OnEnded("");
  }

  boost::asio::io_context io_{1};
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> work_{
      io_.get_executor()};
  sim::wire::Shared shared_;
  std::deque<sim::wire::Listener> listeners_;
  std::vector<std::packaged_task<void()>> due_;
  bool clients_done_ = false;
  std::mutex mutex_;
  bool serving_ = false;
  std::thread::id thread_;
};

Ports::Ports(Simulation& sim, const PortOptions& options)
    : server_(std::make_unique<Server>(sim.world(), options)) {}

Ports::~Ports() = default;

std::string Ports::bootstrap_servers() const {
  const std::string& host = server_->directory().host;
  const std::string shown = host.find(':') == std::string::npos ? host : "[" + host + "]";
  return absl::StrJoin(server_->directory().ports, ",", [&](std::string* out, const auto& broker) {
    absl::StrAppend(out, shown, ":", broker.second);
  });
}

std::vector<int> Ports::numbers() const {
  std::vector<int> numbers;
  for (const sim::wire::Listener& listener : server_->listeners())
    numbers.push_back(listener.port());
  return numbers;
}

void Ports::ServeWhile(const std::function<void()>& clients) { server_->ServeWhile(clients); }

void Ports::Do(const std::function<void()>& action) { server_->Do(action); }

}  // namespace ksim
