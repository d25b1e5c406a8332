// One broker's port. While the broker is dead it stays bound, and refuses connections.

#ifndef SIM_WIRE_LISTENER_H_
#define SIM_WIRE_LISTENER_H_

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/wire/session.h"

namespace ksim::sim::wire {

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
  static constexpr Time kPauseWhenOutOfFiles = 100ms;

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

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_LISTENER_H_
