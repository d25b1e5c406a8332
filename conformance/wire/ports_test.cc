// A simulation's ports, as real sockets and librdkafka see them.

#include "sim/wire/ports.h"

#include <sys/resource.h>

#include <future>

#include "conformance/contract/real/socket.h"
#include "fault/fault.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "live/live.h"

namespace {

using ksim::contract::BigEndian;
using ksim::contract::Socket;
using testing::HasSubstr;
using testing::ThrowsMessage;

void RunMyService(const std::string& bootstrap_servers) {
  const auto env = ksim::live::NewEnv({{"bootstrap.servers", bootstrap_servers}}).value();
  const auto producer = env->NewProducer().value();
  ASSERT_TRUE(producer->SendAndWait({.topic = "orders", .value = "10"}).ok());
}

TEST(MyService, StoresAnOrderOnceThoughTheReplyIsLost) {
  ksim::Simulation sim({.real_time = true});
  ksim::Topic orders = sim.CreateTopic("orders");
  sim.Inject(ksim::fault::LoseReply(ksim::Request::kProduce));
  ksim::Ports ports(sim);
  ports.ServeWhile([&] { RunMyService(ports.bootstrap_servers()); });
  EXPECT_EQ(orders.Records().size(), 1);
}

// Metadata version 1, for every topic.
const std::string kMetadata =
    BigEndian(3, 2) + BigEndian(1, 2) + BigEndian(0, 4) + BigEndian(0, 2) + BigEndian(-1, 4);

bool Answers(const Socket& broker) {
  broker.WriteFrame(kMetadata);
  return broker.ReadFrame().has_value();
}

class PortsTest : public testing::Test {
 protected:
  std::unique_ptr<Socket> Connect(int broker = 1) {
    return Socket::Connect(ports.numbers()[broker - 1]);
  }

  ksim::Simulation sim{{.brokers = 2,
                        .broker_config = {{"broker.heartbeat.interval.ms", "50"},
                                          {"broker.session.timeout.ms", "200"}},
                        .real_time = true}};
  ksim::Ports ports{sim};
};

TEST_F(PortsTest, ADeadBrokerClosesItsConnectionsAndRefusesNewOnes) {
  ports.ServeWhile([&] {
    const auto before = Connect();
    ASSERT_TRUE(Answers(*before));
    // A child process must not keep the broker's sockets alive.
    const std::unique_ptr<FILE, int (*)(FILE*)> child(
        popen("cat", "w"), pclose);  // NOLINT(bugprone-command-processor)
    ports.Do([&] { sim.broker(1).Crash(); });
    EXPECT_FALSE(before->ReadFrame());
    EXPECT_EQ(Connect(), nullptr);
    EXPECT_TRUE(Answers(*Connect(2)));

    ports.Do([&] { sim.broker(1).Restart(); });
    std::unique_ptr<Socket> after;
    while (!(after = Connect())) absl::SleepFor(absl::Milliseconds(20));
    EXPECT_TRUE(Answers(*after));
  });
}

TEST_F(PortsTest, AHeldRequestWaitsUntilItIsReleased) {
  auto& hold = sim.Inject(ksim::fault::Hold(ksim::Request::kMetadata));
  ports.ServeWhile([&] {
    auto answered = std::async(std::launch::async, [&] { return Answers(*Connect()); });
    ports.Do([&] { sim.RunUntil([&] { return hold.fired(); }); });
    EXPECT_TRUE(Answers(*Connect()));
    EXPECT_EQ(answered.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
    ports.Do([&] { hold.Heal(); });
    EXPECT_TRUE(answered.get());
  });
}

TEST_F(PortsTest, AClientThatNeverReadsHoldsUpOnlyItself) {
  sim.CreateTopic("wide", {.partitions = 3000});
  ports.ServeWhile([&] {
    constexpr int kRequests = 300;  // Their responses fill any socket's buffers.
    const auto deaf = Connect();
    for (int i = 0; i < kRequests; ++i) deaf->WriteFrame(kMetadata);
    for (int i = 0; i < kRequests; ++i) ASSERT_TRUE(Answers(*Connect()));
    for (int i = 0; i < kRequests; ++i) ASSERT_TRUE(deaf->ReadFrame());
  });
}

TEST_F(PortsTest, AThousandConnectionsAreOpenAtOnce) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  ports.ServeWhile([&] {
    std::vector<std::unique_ptr<Socket>> clients(1000);
    for (auto& client : clients) client = Connect();
    for (const auto& client : clients) client->WriteFrame(kMetadata);
    for (const auto& client : clients) ASSERT_TRUE(client->ReadFrame());
  });
}

TEST_F(PortsTest, ErrorsOfEitherThreadReachTheTest) {
  EXPECT_THAT([&] { ports.ServeWhile([&] { ports.Do([&] { sim.broker(7); }); }); },
              ThrowsMessage<ksim::SimulationError>(HasSubstr("there is no broker 7")));
  EXPECT_THAT([&] { ports.Do([] {}); },
              ThrowsMessage<ksim::SimulationError>(HasSubstr("ServeWhile")));
}

TEST(Ports, TimeIsVirtualAgainOnceTheyClose) {
  ksim::Simulation sim({.real_time = true});
  const int port = ksim::Ports(sim).numbers()[0];
  EXPECT_EQ(Socket::Connect(port), nullptr);
  sim.RunFor(absl::Hours(24));
  EXPECT_GE(sim.now(), absl::Hours(24));
}

TEST(Ports, IdleConnectionsAreClosed) {
  ksim::Simulation sim({.broker_config = {{"connections.max.idle.ms", "50"}}, .real_time = true});
  ksim::Ports ports(sim);
  ports.ServeWhile([&] { EXPECT_FALSE(Socket::Connect(ports.numbers()[0])->ReadFrame()); });
}

TEST(Ports, RefusalsNameTheirCause) {
  ksim::Simulation sim({.real_time = true});
  const auto refusal = [](ksim::Simulation& of, const ksim::PortOptions& options) {
    try {
      const ksim::Ports ports(of, options);
    } catch (const ksim::SimulationError& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  const auto taken = Socket::Listen();
  EXPECT_THAT(refusal(sim, {.port = taken->port()}), HasSubstr("Address already in use"));
  EXPECT_THAT(refusal(sim, {.port = 65534}), HasSubstr("0 to 65533"));
  EXPECT_THAT(refusal(sim, {.bind = "nowhere"}), HasSubstr("no IP address"));
  EXPECT_THAT(refusal(sim, {.bind = "0.0.0.0"}), HasSubstr("advertise"));
  const ksim::Ports open(sim);
  EXPECT_THAT(refusal(sim, {}), HasSubstr("open already"));
  ksim::Simulation on_virtual_time;
  EXPECT_THAT(refusal(on_virtual_time, {}), HasSubstr("real_time"));
}

TEST(Ports, TheAdvertisedAddressCanDiffer) {
  ksim::Simulation sim({.brokers = 2, .real_time = true});
  ksim::Ports ports(sim, {.advertised_host = "kafka.test", .advertised_port = 19092});
  EXPECT_EQ(ports.bootstrap_servers(), "kafka.test:19092,kafka.test:19093");
  ports.ServeWhile([&] {
    const auto broker = Socket::Connect(ports.numbers()[0]);
    broker->WriteFrame(kMetadata);
    EXPECT_THAT(broker->ReadFrame().value(), HasSubstr("kafka.test" + BigEndian(19093, 4)));
  });
}

}  // namespace
