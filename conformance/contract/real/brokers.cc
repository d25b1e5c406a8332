#include "conformance/contract/real/brokers.h"

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "conformance/contract/real/socket.h"

namespace ksim::contract {
namespace {

// Asks one broker, which no client library can be made to do: Metadata v4, creating nothing.
bool KnowsTopic(int port, const std::string& topic) {
  const std::unique_ptr<Socket> broker = Socket::Connect(port);
  if (broker == nullptr) return false;
  const std::string name = BigEndian(topic.size(), 2) + topic;
  const std::string header = BigEndian(3, 2) + BigEndian(4, 2) + BigEndian(0, 4) + BigEndian(0, 2);
  broker->WriteFrame(header + BigEndian(1, 4) + name + '\0');
  const std::string no_error = BigEndian(0, 2);
  return broker->ReadFrame().value_or("").find(no_error + name) != std::string::npos;
}

}  // namespace

absl::Status Brokers::AwaitMetadata(const std::string& topic) const {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  for (const int port : ports_) {
    // A broker that is down learns of it before it serves again.
    while (!KnowsTopic(port, topic) && Socket::Connect(port) != nullptr) {
      if (absl::Now() > deadline) return absl::NotFoundError("a broker never learned of " + topic);
      absl::SleepFor(absl::Milliseconds(50));
    }
  }
  return absl::OkStatus();
}

std::string Brokers::bootstrap_servers() const {
  return "127.0.0.1:" + absl::StrJoin(ports_, ",127.0.0.1:");
}

}  // namespace ksim::contract
