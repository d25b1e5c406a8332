// SASL over TLS against Apache Kafka. Run it through tools/kafka/test.

#include <fstream>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "conformance/contract/check.h"
#include "conformance/contract/real/kafka_process.h"
#include "gmock/gmock.h"
#include "live/live.h"

namespace ksim::contract {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kPassword = "correct-horse-battery";
constexpr const char* kWrongPassword = "wrong-horse-battery";
constexpr const char* kStorePassword = "throwaway";

class Security : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    kafka = new KafkaProcess("security", 1);
    const std::string store = kafka->directory() + "/broker.p12";
    Keytool(store,
            {"-genkeypair", "-keyalg", "EC", "-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"});
    Keytool(store, {"-exportcert", "-rfc", "-file", Certificate()});
    const std::string scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;";
    const int port = kafka->ports()[0];
    Ok(kafka->Start({
        {"listeners", absl::StrCat("PLAINTEXT://127.0.0.1:", port, ",CONTROLLER://127.0.0.1:",
                                   port + 1, ",SASL_SSL://", Address())},
        {"ssl.keystore.location", store},
        {"ssl.keystore.password", kStorePassword},
        {"sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"},
        {"listener.name.sasl_ssl.plain.sasl.jaas.config",
         absl::StrCat("org.apache.kafka.common.security.plain.PlainLoginModule required ",
                      "user_alice=\"", kPassword, "\";")},
        {"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config", scram},
        {"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config", scram},
    }));
    for (const char* mechanism : {"SCRAM-SHA-256", "SCRAM-SHA-512"}) {
      Ok(kafka->RunTool(
          "org.apache.kafka.tools.ConfigCommand",
          {"--bootstrap-server", kafka->bootstrap_servers(), "--alter", "--user", "alice",
           "--add-config", absl::StrCat(mechanism, "=[password=", kPassword, "]")}));
    }
  }
  static void TearDownTestSuite() { delete kafka; }

  static void Keytool(const std::string& store, std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"-keystore", store, "-storepass", kStorePassword});
    Ok(kafka->RunTool("sun.security.tools.keytool.Main", std::move(arguments)));
  }
  static std::string Certificate() { return kafka->directory() + "/broker.pem"; }
  static std::string Address() { return absl::StrCat("127.0.0.1:", kafka->spare_port()); }

  // With all of librdkafka's debugging on, so that a secret has every chance to leak.
  static Config Login(const std::string& mechanism) {
    return {{"bootstrap.servers", Address()},
            {"security.protocol", "SASL_SSL"},
            {"ssl.ca.location", Certificate()},
            {"sasl.mechanism", mechanism},
            {"sasl.username", "alice"},
            {"sasl.password", kPassword},
            {"debug", "all"}};
  }

  static void ExpectRoundTrip(const std::string& mechanism) {
    std::mutex mutex;
    std::string log;
    {
      const auto env = Ok(live::NewEnv(Login(mechanism), {.log = [&](Severity, auto line) {
                                         const std::scoped_lock lock(mutex);
                                         log += line;
                                       }}));
      Ok(Ok(env->NewProducer())->SendAndWait({.topic = mechanism, .value = "hello"}));
      const auto consumer = Ok(env->NewConsumer({{"group.id", mechanism}}));
      Ok(consumer->Subscribe({mechanism}));
      std::vector<Record> records;
      while (records.empty() && env->Uptime() < absl::Minutes(1)) {
        records = Ok(consumer->Poll(absl::Seconds(1)));
      }
      ASSERT_EQ(records.size(), 1);
      EXPECT_EQ(records[0].value, "hello");
    }
    EXPECT_THAT(log, HasSubstr("sasl.password"));
    EXPECT_THAT(log, Not(HasSubstr(kPassword)));
  }

  // The last line that a program with these settings prints as it fails.
  static std::string FailureOfMain(const Config& config) {
    std::string program = "program";
    std::string path = kafka->directory() + "/client.properties";
    {
      std::ofstream file(path);
      for (const auto& [key, value] : config) file << key << "=" << value << "\n";
    }
    char* argv[] = {program.data(), path.data()};
    testing::internal::CaptureStderr();
    const int code = live::Main(2, argv, [](Env&) { return absl::OkStatus(); });
    const std::string printed = testing::internal::GetCapturedStderr();
    EXPECT_EQ(code, 1);
    EXPECT_THAT(printed, Not(HasSubstr(config.at("sasl.password"))));
    return printed.substr(printed.rfind('\n', printed.size() - 2) + 1);
  }

  static inline KafkaProcess* kafka = nullptr;
};

TEST_F(Security, PlainOverTls) { ExpectRoundTrip("PLAIN"); }
TEST_F(Security, Scram256OverTls) { ExpectRoundTrip("SCRAM-SHA-256"); }
TEST_F(Security, Scram512OverTls) { ExpectRoundTrip("SCRAM-SHA-512"); }

TEST_F(Security, WrongPasswordIsBlamedOnSasl) {
  for (const char* mechanism : {"PLAIN", "SCRAM-SHA-512"}) {
    EXPECT_THAT(FailureOfMain(Merged(Login(mechanism), {{"sasl.password", kWrongPassword}})),
                HasSubstr("SASL failed with Kafka at " + Address()));
  }
}

TEST_F(Security, UntrustedCertificateIsBlamedOnTls) {
  Config config = Login("PLAIN");
  config.erase("ssl.ca.location");
  EXPECT_THAT(FailureOfMain(config), HasSubstr("TLS failed with Kafka at " + Address()));
}

TEST_F(Security, PlaintextOnATlsPortPointsAtTheProtocolSetting) {
  EXPECT_THAT(FailureOfMain(Merged(Login("PLAIN"), {{"security.protocol", "plaintext"},
                                                    {"debug", "security"},
                                                    {"default.api.timeout.ms", "3000"}})),
              HasSubstr("security.protocol"));
}

}  // namespace
}  // namespace ksim::contract
