#include "sim/wire/ports.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <chrono>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "boost/asio/executor_work_guard.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/post.hpp"
#include "sim/wire/conversation.h"
#include "sim/world.h"

namespace ksim {
namespace sim::wire {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using Socket = asio::basic_stream_socket<Tcp, asio::io_context::executor_type>;
using Acceptor = asio::basic_socket_acceptor<Tcp, asio::io_context::executor_type>;
using boost::system::error_code;

// So that RunUntil notices a condition that another thread has made true.
constexpr Time kLongestWait = 20ms;
constexpr Time kPauseWhenOutOfFiles = 100ms;
constexpr int kHighestPort = 65535;

// A test may start its clients as child processes, which must not keep our sockets open.
void KeepFromChildren(int descriptor) { fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

// Closing alone would not reach a copy that a child holds between fork and exec.
template <typename AnySocket>
void Shut(AnySocket& socket) {
  if (socket.is_open()) shutdown(socket.native_handle(), SHUT_RDWR);
  socket = AnySocket(socket.get_executor());
}

// Waits for sockets in place of letting the clock jump.
class WallClock final : public Pacer {
 public:
  WallClock(Scheduler& scheduler, asio::io_context& io)
      : scheduler_(scheduler), io_(io), time_(scheduler.now()) {}

  void Wait(Time until) override {
    until_ = until;
    const Time ahead = until - Read();
    const size_t handled =
        ahead > 0us ? io_.run_one_for(std::min(ahead, kLongestWait)) : io_.poll_one();
    if (handled == 0) CatchUp();
  }

  // The first thing that a socket's handler does.
  void CatchUp() { scheduler_.AdvanceTo(std::min(Read(), until_)); }

 private:
  // Follows the system's clock forwards, as after a laptop's sleep, but never backwards.
  Time Read() {
    const auto steady = std::chrono::floor<Time>(std::chrono::steady_clock::now());
    time_ = std::max(RealTime(), time_ + (steady - std::exchange(steady_, steady)));
    return time_;
  }

  Scheduler& scheduler_;
  asio::io_context& io_;
  Time time_;
  Time until_{0};
  std::chrono::time_point<std::chrono::steady_clock, Time> steady_ =
      std::chrono::floor<Time>(std::chrono::steady_clock::now());
};

class Session;

// What all sessions share.
struct Shared {
  World& world;
  const PortOptions options;
  WallClock clock;
  Directory directory;
  std::set<std::shared_ptr<Session>> sessions{};
};

// One accepted socket. As in Kafka, nothing is read from it until the last response has been sent,
// so a client that never reads holds one response and no more.
class Session final : public Conversation::Peer, public std::enable_shared_from_this<Session> {
 public:
  Session(Shared& shared, Socket socket, Host& client, BrokerId broker)
      : shared_(shared),
        socket_(std::move(socket)),
        client_(client),
        frames_(shared.world.cluster().config().request_max_bytes),
        conversation_(std::in_place, shared.world.transport(), client, shared.directory, broker,
                      *this) {}

  void OnReady(Output response) override {
    response_ = std::move(response);
    unsent_.clear();
    for (const std::string_view piece : response_.Pieces()) unsent_.push_back(asio::buffer(piece));
    sent_ = 0;
    Write();
  }

  void OnEnded(std::string_view complaint) override {
    if (!complaint.empty() && shared_.options.log)
      shared_.options.log(
          absl::StrCat("closed a connection from ", client_.name(), ": ", complaint));
    const auto self = shared_from_this();
    Shut(socket_);
    conversation_.reset();
    shared_.sessions.erase(self);
  }

 private:
  // Goes on with `step`, unless the connection is over.
  auto Then(void (Session::*step)(size_t)) {
    return [self = shared_from_this(), step](const error_code& error, size_t bytes = 0) {
      if (!self->conversation_) return;
      self->shared_.clock.CatchUp();
      error ? self->OnEnded("") : (*self.*step)(bytes);
    };
  }

  void Write(size_t /*unused*/ = 0) {
    while (sent_ < unsent_.size()) {
      error_code error;
      size_t bytes = socket_.write_some(std::span(unsent_).subspan(sent_), error);
      if (error == asio::error::would_block)
        return socket_.async_wait(Socket::wait_write, Then(&Session::Write));
      if (error) return OnEnded("");
      for (; sent_ < unsent_.size() && bytes >= unsent_[sent_].size(); ++sent_)
        bytes -= unsent_[sent_].size();
      if (bytes > 0) unsent_[sent_] += bytes;
    }
    response_ = {};
    Read(0);
  }

  void Read(size_t arrived) {
    if (arrived > 0) frames_.OnFilled(arrived);
    if (!shared_.options.keep_history) shared_.world.history().Forget();
    absl::StatusOr<std::optional<Frame>> frame = frames_.Next();
    if (!frame.ok()) return OnEnded(frame.status().message());
    if (*frame) return conversation_->Handle(**std::move(frame));
    const std::span<char> room = frames_.Room();
    socket_.async_read_some(asio::buffer(room.data(), room.size()), Then(&Session::Read));
  }

  Shared& shared_;
  Socket socket_;
  Host& client_;
  FrameReader frames_;
  std::optional<Conversation> conversation_;
  Output response_;
  std::vector<asio::const_buffer> unsent_;
  size_t sent_ = 0;
};

// One broker's port. While the broker is dead it stays bound, and refuses connections.
class Listener {
 public:
  Listener(Shared& shared, asio::io_context& io, BrokerId broker, Tcp::endpoint endpoint)
      : shared_(shared),
        acceptor_(io.get_executor()),
        broker_(broker),
        endpoint_(std::move(endpoint)),
        retry_(shared.world.scheduler().world(), [this] { Accept(); }) {}

  int port() const { return endpoint_.port(); }

  void Close() {
    listening_ = false;
    Shut(acceptor_);
  }

  // Returns what went wrong, or nothing.
  std::string FollowBroker() {
    const bool listens = !shared_.world.transport().Refuses(broker_);
    if (acceptor_.is_open() && listens == listening_) return "";
    listening_ = listens;
    retry_.Cancel();
    try {
      if (!acceptor_.is_open() || !listens) {
        Shut(acceptor_);
        acceptor_.open(endpoint_.protocol());
        KeepFromChildren(acceptor_.native_handle());
        acceptor_.set_option(Acceptor::reuse_address(true));
        acceptor_.bind(endpoint_);
        endpoint_ = acceptor_.local_endpoint();
      }
      if (listens) acceptor_.listen();
    } catch (const boost::system::system_error& error) {
      return absl::StrCat("broker ", broker_, " cannot listen on ", endpoint_.address().to_string(),
                          " port ", port(), ": ", error.code().message());
    }
    Accept();
    return "";
  }

 private:
  void Accept() {
    if (!listening_) return;
    acceptor_.async_accept(peer_, [this](const error_code& error, Socket socket) {
      if (error == asio::error::operation_aborted || !listening_) return;
      shared_.clock.CatchUp();
      if (error) return Pause(error);
      KeepFromChildren(socket.native_handle());
      error_code gone;  // The first read will tell.
      std::ignore = socket.set_option(Tcp::no_delay(true), gone);
      std::ignore = socket.non_blocking(true, gone);
      shared_.sessions.insert(
          std::make_shared<Session>(shared_, std::move(socket), HostOfPeer(), broker_));
      Accept();
    });
  }

  void Pause(const error_code& error) {
    if (shared_.options.log) shared_.options.log("cannot accept a connection: " + error.message());
    retry_.ArmIn(kPauseWhenOutOfFiles);
  }

  Host& HostOfPeer() {
    const std::string address = peer_.address().to_string();
    Host*& host = hosts_[address];
    if (host == nullptr) host = &shared_.world.scheduler().NewHost(address);
    return *host;
  }

  Shared& shared_;
  Acceptor acceptor_;
  const BrokerId broker_;
  Tcp::endpoint endpoint_;
  Tcp::endpoint peer_;
  bool listening_ = false;
  Timer retry_;
  std::map<std::string, Host*> hosts_;
};

asio::ip::address CheckOptions(World& world, const PortOptions& options) {
  if (world.scheduler().start() == 0us)
    throw SimulationError("outside clients need the real time: set SimulationOptions::real_time");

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
