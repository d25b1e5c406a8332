// What the live Env does without a broker. The contract suite has the rest.

#include "live/live.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "gmock/gmock.h"
#include "kafka/sync.h"
#include "librdkafka/rdkafka.h"
#include "librdkafka/rdkafka_mock.h"

namespace ksim::live {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// A loopback port that is ours, and refuses connections.
class ClosedPort {
 public:
  ClosedPort() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size), 0);
    address_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }
  ~ClosedPort() { close(socket_); }

  const std::string& address() const { return address_; }

 private:
  const int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string address_;
};

// librdkafka's mock cluster, which is enough of a broker to get Main past its check.
class MockBroker {
 public:
  ~MockBroker() {
    rd_kafka_mock_cluster_destroy(cluster_);
    rd_kafka_destroy(client_);
  }

  std::string setting() const {
    return std::string("bootstrap.servers=") + rd_kafka_mock_cluster_bootstraps(cluster_) + "\n";
  }

 private:
  rd_kafka_t* client_ = rd_kafka_new(RD_KAFKA_PRODUCER, nullptr, nullptr, 0);
  rd_kafka_mock_cluster_t* cluster_ = rd_kafka_mock_cluster_new(client_, 1);
};

struct Exit {
  int code;
  std::string printed;
};

template <typename Program>
Exit RunMain(std::vector<std::string> arguments, const Program& program) {
  arguments.insert(arguments.begin(), "bin/billing");
  std::vector<char*> argv;
  argv.reserve(arguments.size());
  for (std::string& argument : arguments) argv.push_back(argument.data());
  testing::internal::CaptureStderr();
  const int code = Main(static_cast<int>(argv.size()), argv.data(), program);
  return {code, testing::internal::GetCapturedStderr()};
}

std::string Properties(const std::string& text) {
  std::string path = testing::TempDir() + "test.properties";
  std::ofstream(path) << text;
  return path;
}

absl::Status MustNotRun(Env& /*env*/) {
  ADD_FAILURE() << "the application ran";
  return absl::OkStatus();
}

TEST(Main, AnUnreachableBrokerIsNamedWithTheCause) {
  const ClosedPort port;
  const Exit exit = RunMain(
      {Properties("default.api.timeout.ms=1000\nbootstrap.servers=" + port.address())}, MustNotRun);
  EXPECT_EQ(exit.code, 1);
  EXPECT_THAT(exit.printed, testing::ContainsRegex("billing: cannot reach Kafka at " +
                                                   port.address() + " .*Connection refused"));
}

TEST(Main, ABadFileIsNamed) {
  EXPECT_THAT(RunMain({"/no/such.properties"}, MustNotRun).printed,
              HasSubstr("cannot open /no/such.properties"));
  EXPECT_THAT(RunMain({Properties("bootstrap.server=a")}, MustNotRun).printed,
              HasSubstr("did you mean \"bootstrap.servers\"?"));
  EXPECT_THAT(RunMain({Properties("bootstrap.servers=")}, MustNotRun).printed,
              HasSubstr("names no broker"));
}

TEST(Main, AFactoryClaimsItsKeysFromAFileWhereTheUserStands) {
  const MockBroker broker;
  Properties(broker.setting() + "greeting=hello");
  setenv("BUILD_WORKING_DIRECTORY", testing::TempDir().c_str(), 1);
  const Exit exit =
      RunMain({"test.properties", "extra"}, [](Config& config) -> absl::StatusOr<Application> {
        return [greeting = config.extract("greeting").mapped()](Env& env) {
          env.Emit("greeted", greeting);
          return absl::OkStatus();
        };
      });
  EXPECT_EQ(exit.code, 0);
  EXPECT_THAT(exit.printed, AllOf(HasSubstr("INFO greeted: hello"), HasSubstr("WARN ignoring")));
}

TEST(Main, AFailureOrExceptionIsPrinted) {
  const MockBroker broker;
  const std::string file = Properties(broker.setting());
  const Exit failed = RunMain({file}, [](Env&) { return absl::InternalError("no money"); });
  EXPECT_EQ(failed.code, 1);
  EXPECT_THAT(failed.printed, HasSubstr("billing: no money\n"));
  const Exit threw = RunMain({file}, [](Env&) -> absl::Status { throw std::logic_error("oops"); });
  EXPECT_EQ(threw.code, 1);
  EXPECT_THAT(threw.printed, HasSubstr("uncaught exception: oops"));
}

int RunAndSignal(const std::vector<int>& signals) {
  const MockBroker broker;
  std::string file = Properties(broker.setting());
  char* argv[] = {file.data(), file.data()};
  return Main(2, argv, [&](Env& env) {
    for (const int signal : signals) {
      std::raise(signal);
      env.WaitForStop();
    }
    return absl::OkStatus();
  });
}

TEST(Main, ASignalRequestsAStop) {
  EXPECT_EQ(RunAndSignal({SIGINT}), 0);
  EXPECT_EQ(RunAndSignal({SIGTERM}), 0);
}

TEST(MainDeathTest, ASecondSignalKills) {
  EXPECT_EXIT(RunAndSignal({SIGINT, SIGTERM}), testing::KilledBySignal(SIGTERM), "");
}

class Offline : public testing::Test {
 protected:
  // The first line of the log, from now on, that holds `text`.
  std::string AwaitLog(std::string_view text) {
    while (const std::optional<std::string> line = log_.Receive(absl::Seconds(30))) {
      if (line->find(text) != std::string::npos) return *line;
    }
    return "";
  }

  const ClosedPort port_;
  const std::unique_ptr<Env> env_ =
      NewEnv({{"bootstrap.servers", port_.address()}},
             {.log = [this](Severity, std::string_view line) { log_.Send(std::string(line)); }})
          .value();
  Channel<std::string> log_{*env_};
};

TEST_F(Offline, AFailedConnectionIsLoggedAndIsNoPollError) {
  const auto consumer = env_->NewConsumer({{"group.id", "billing"}}).value();
  ASSERT_TRUE(consumer->Subscribe({"orders"}).ok());
  EXPECT_THAT(AwaitLog("connection failed"), HasSubstr(port_.address()));
  EXPECT_TRUE(consumer->Poll(absl::Milliseconds(10)).ok());
  EXPECT_TRUE(consumer->Close().ok());
}

TEST_F(Offline, ASecretIsStruckFromTheLog) {
  // No message quotes a password, so this one is a text that a message does hold.
  const auto admin = env_->NewAdmin({{"sasl.password", port_.address()}}).value();
  EXPECT_THAT(AwaitLog("connection failed"),
              AllOf(HasSubstr("[redacted]"), Not(HasSubstr(port_.address()))));
}

TEST_F(Offline, WhatOnlyLibrdkafkaCanCheckIsInvalidArgument) {
  const absl::Status status =
      env_->NewProducer({{"security.protocol", "ssl"}, {"ssl.ca.location", "/no/such.pem"}})
          .status();
  EXPECT_TRUE(absl::IsInvalidArgument(status));
  EXPECT_THAT(status.message(), HasSubstr("ssl.ca.location"));
}

TEST_F(Offline, ADeliveryCallbackMayThrowButNotFlush) {
  const auto producer = env_->NewProducer({{"delivery.timeout.ms", "10"}}).value();
  const auto done = [&](const absl::StatusOr<Delivery>& delivery) {
    EXPECT_EQ(ErrorCodeOf(delivery.status()), ErrorCode::kMsgTimedOut);
    EXPECT_EQ(ErrorCodeOf(producer->Flush()), ErrorCode::kState);
    throw std::logic_error("oops");
  };
  ASSERT_TRUE(producer->Send({.topic = "orders"}, done).ok());
  EXPECT_THROW(producer->Flush().IgnoreError(), std::logic_error);
  EXPECT_TRUE(producer->Flush().ok());
}

TEST_F(Offline, AClosingProducerLogsWhatItLost) {
  ASSERT_TRUE(
      env_->NewProducer({{"delivery.timeout.ms", "10"}}).value()->Send({.topic = "a"}).ok());
  EXPECT_THAT(AwaitLog("lost a record"), HasSubstr("_MSG_TIMED_OUT"));
}

TEST_F(Offline, BackgroundJobsDoNotWaitForEachOther) {
  Channel<int> first(*env_);
  Channel<int> second(*env_);
  {
    const auto other = NewEnv({{"bootstrap.servers", port_.address()}}).value();
    other->background().Schedule([&] { second.Send(first.Receive().value() + 1); });
    other->background().Schedule([&] { first.Send(1); });
  }
  EXPECT_EQ(second.Receive(absl::ZeroDuration()), 2);
}

}  // namespace
}  // namespace ksim::live
