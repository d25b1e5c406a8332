#include "sim/tests/wire/rig.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "crc32c/crc32c.h"

namespace ksim::sim::wire {
namespace {

BrokerConfig ForOneBroker(const Config& settings) {
  return *CheckBrokerConfig(Merged({{"offsets.topic.num.partitions", "1"},
                                    {"offsets.topic.replication.factor", "1"},
                                    {"transaction.state.log.min.isr", "1"},
                                    {"transaction.state.log.num.partitions", "1"},
                                    {"transaction.state.log.replication.factor", "1"}},
                                   settings));
}

// A producer's batch is known by its leader epoch of -1 and its magic byte.
void MendChecksums(std::string& input) {
  constexpr std::string_view kMark = "\xff\xff\xff\xff\x02";
  for (size_t at = input.find(kMark, 4); at != std::string::npos; at = input.find(kMark, at + 1)) {
    ByteReader all(std::string_view(input).substr(at - 4));
    ByteReader batch(all.Take(all.Int<int32_t>()).value_or(""));
    if (!batch.Take(std::ssize(kMark) + 4)) continue;
    const uint32_t checksum = crc32c::Crc32c(batch.rest().data(), batch.rest().size());
    input.replace(at + kMark.size(), 4, ByteWriter().Int<uint32_t>(checksum).Take());
  }
}

}  // namespace

Rig::Rig(const Config& settings)
    : cluster_(scheduler_, transport_, history_, ForOneBroker(settings), /*brokers=*/1) {
  cluster_.controller().CreateTopic({"t", {.partitions = 2}});
  cluster_.FindBroker(1)->AutoCreate(std::string(kOffsetsTopic));
  cluster_.FindBroker(1)->AutoCreate(std::string(kTransactionsTopic));
  scheduler_.RunUntil(1s);
}

Rig::~Rig() {
  conversation_.reset();
  scheduler_.Clear();
}

std::optional<std::string> Rig::Send(std::string_view frame) {
  if (!conversation_) {
    conversation_.emplace(transport_, client_, directory_, 1, static_cast<Peer&>(*this));
    Await();
  }
  // Of the exact size, so that AddressSanitizer sees any read past the end.
  const auto copy = std::make_shared<const std::vector<char>>(frame.begin(), frame.end());
  response_.reset();
  if (conversation_) conversation_->Handle({{copy->data(), copy->size()}, copy});
  Await();
  if (!response_) conversation_.reset();
  return response_;
}

void Rig::RestartAndWait() {
  cluster_.Crash(1);
  cluster_.Restart(1);
  scheduler_.RunUntil(scheduler_.now() + 20min);
  ABSL_CHECK_EQ(scheduler_.failure(), "");
}

void Rig::OnReady(Output response) { response_ = absl::StrJoin(response.Pieces(), ""); }

void Rig::OnEnded(std::string_view complaint) {
  complaint_ = complaint;
  conversation_.reset();
}

void Rig::Await() {
  response_.reset();
  const Time limit = scheduler_.now() + 5s;
  while (conversation_ && !response_ && scheduler_.Step(limit)) {
  }
}

void Converse(std::string input) {
  constexpr int64_t kMaxBytes = 1 << 20;
  MendChecksums(input);
  Rig rig({{"socket.request.max.bytes", std::to_string(kMaxBytes)}});
  FrameReader frames(kMaxBytes);
  for (std::string_view rest = input;;) {
    const absl::StatusOr<std::optional<Frame>> frame = frames.Next();
    if (!frame.ok() || (!*frame && rest.empty())) break;
    if (*frame) {
      rig.Send((*frame)->bytes);
      continue;
    }
    const std::span<char> room = frames.Room();
    const size_t copied = rest.copy(room.data(), room.size());
    frames.OnFilled(copied);
    rest.remove_prefix(copied);
  }
  rig.RestartAndWait();
}

}  // namespace ksim::sim::wire
