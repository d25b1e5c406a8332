// Connections between clients and brokers, and the place where faults act on requests.
//
// As in Kafka, a connection keeps its requests in order and a broker handles one of them at a
// time, so a waiting Fetch or JoinGroup holds up those behind it.

#ifndef SIM_PROTOCOL_TRANSPORT_H_
#define SIM_PROTOCOL_TRANSPORT_H_

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sim/kernel/network.h"
#include "sim/kernel/scheduler.h"
#include "sim/protocol/call.h"

namespace ksim::sim {

// What is to become of one request.
struct Interference {
  enum Kind : uint8_t {
    kNone,
    kDrop,       // The connection breaks before the broker gets the request.
    kHold,       // The request, and those behind it, wait. They outlive the client's patience.
    kRefuse,     // The broker answers `error` and does nothing.
    kLoseReply,  // The broker acts, and the connection breaks in place of the reply.
    kHoldReply,  // The broker acts, and the reply waits with those behind it.
  };

  Kind kind = kNone;
  ErrorCode error = ErrorCode::kNone;
  // For the holds: is handed what lets the held message go.
  absl::AnyInvocable<void(Callback release)> on_held;
};

class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // Called as `client` sends `call`, and again once the broker has acted on it, before the reply
  // leaves. It may kill or stall either; a client that is stopped here has not sent the request.
  virtual void Intercept(bool answered, const Host& client, BrokerId broker, const Call& call,
                         Interference& interference) = 0;
};

class Connection;

// A connection's client.
class ConnectionOwner {
 public:
  virtual ~ConnectionOwner() = default;

  virtual void OnConnected() = 0;
  // The oldest call that expects a response has got it.
  virtual void OnResponse() = 0;
  virtual void OnBroken() = 0;
};

class Transport {
 public:
  explicit Transport(Scheduler& scheduler, bool instant = false)
      : scheduler_(scheduler), network_(scheduler.seed(), instant) {}

  static std::string BrokerName(BrokerId broker) { return "broker-" + std::to_string(broker); }

  Network& network() { return network_; }
  void AddInterceptor(Interceptor* interceptor) { interceptors_.push_back(interceptor); }

  void Listen(BrokerId broker, Host& host, Server& server);
  // With `machine_is_up`, connections are reset and new ones refused; without, all goes silent.
  void StopListening(BrokerId broker, bool machine_is_up);
  // Whether the broker's machine answers, and turns connections down.
  bool Refuses(BrokerId broker);
  // `watcher` is told whenever either of the two is called.
  void WatchListeners(absl::AnyInvocable<void(BrokerId)> watcher) { watcher_ = std::move(watcher); }
  // Breaks every connection that has `machine` at either end.
  void ResetConnections(std::string_view machine);

 private:
  friend class Connection;

  struct Listener {
    Host* host = nullptr;
    Server* server = nullptr;
    bool machine_is_up = true;
    std::list<std::shared_ptr<Connection>> connections;
  };

  Scheduler& scheduler_;
  Network network_;
  std::vector<Interceptor*> interceptors_;
  std::map<BrokerId, Listener> listeners_;
  absl::AnyInvocable<void(BrokerId)> watcher_;
};

class Connection final : public Origin, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Transport& transport, Host& client, std::string client_id, BrokerId broker,
             ConnectionOwner& owner);

  // The client's calls. It hears nothing after Close; what it has sent still arrives.
  void Open();
  void Send(std::shared_ptr<Call> call);
  void Close();
  // An outside client gives its id with each request.
  void set_client_id(std::string_view id) { client_id_ = id; }

  Client client() const override { return {client_id_, "/" + client_.name()}; }
  void OnAnswered() override;
  void Reset() override;

 private:
  friend class Transport;

  // One direction, which a hold can block.
  class Pipe {
   public:
    explicit Pipe(Link& link) : link_(link) {}

    void Send(Host& to, Callback deliver, bool held = false);
    void Release();

   private:
    struct Queued {
      Host* to;
      Callback deliver;
      bool held;
    };

    Link& link_;
    std::list<Queued> queue_;
  };

  struct Inbound {
    std::shared_ptr<Call> call;
    Interference::Kind fate = Interference::kNone;
    ErrorCode refusal = ErrorCode::kNone;
  };

  Interference Intercept(bool answered, const Call& call);
  void Accept();
  void Transmit(std::shared_ptr<Call> call, Interference interference);
  void HandleNext();
  void TellOwner(void (ConnectionOwner::*event)(), bool held = false);
  void Detach();

  Transport& transport_;
  Transport::Listener& listener_;
  Host& client_;
  std::string client_id_;
  const BrokerId broker_;
  ConnectionOwner* owner_;
  Pipe requests_;
  Pipe replies_;

  // The broker's end.
  Host* server_host_ = nullptr;
  std::optional<std::list<std::shared_ptr<Connection>>::iterator> accepted_;
  std::list<Inbound> inbound_;  // The first is being handled, if `handling_`.
  bool handling_ = false;
  bool client_closed_ = false;
};

}  // namespace ksim::sim

#endif  // SIM_PROTOCOL_TRANSPORT_H_
