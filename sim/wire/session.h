// Carries a conversation's frames over a socket.

#ifndef SIM_WIRE_SESSION_H_
#define SIM_WIRE_SESSION_H_

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/wire/conversation.h"
#include "sim/wire/ports.h"
#include "sim/wire/wall_clock.h"
#include "sim/world.h"

namespace ksim::sim::wire {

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

}  // namespace ksim::sim::wire

#endif  // SIM_WIRE_SESSION_H_
