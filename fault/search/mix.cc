#include "fault/search/mix.h"

#include <algorithm>

namespace ksim::fault {
namespace {

// The default mix: what a correct application survives.
constexpr Weighted<Kind> kSurvivable[] = {
    {Kind::kKill, 16},
    {Kind::kStop, 7},
    {Kind::kStall, 9},
    {Kind::kLosePower, 10},
    {Kind::kFillDisk, 1},
    {Kind::kFailDisk, 1},
    {Kind::kFailPoint, 6},
    {Kind::kCrashBroker, 4},
    {Kind::kShutdownBroker, 1},
    {Kind::kStallBroker, 2},
    {Kind::kBrokerLosesPower, 1},
    {Kind::kBrokerLosesDisk, 1},
    {Kind::kOutage, 3},
    {Kind::kRollingRestart, 1},
    {Kind::kMoveLeader, 1},
    {Kind::kMoveCoordinator, 1},
    {Kind::kPartition, 3},
    {Kind::kOneWayPartition, 2},
    {Kind::kIsolate, 6},
    {Kind::kSlowLink, 1},
    {Kind::kResetConnections, 1},
    {Kind::kDrop, 2},
    {Kind::kHold, 7},
    {Kind::kRefuse, 5},
    {Kind::kLoseReply, 4},
    {Kind::kHoldReply, 2},
    {Kind::kDependencyDown, 16},
    {Kind::kDependencySlow, 4},
};
// For a kind that was asked for by name.
constexpr int kWantedWeight = 10;

bool Lists(const std::vector<Kind>& kinds, Kind kind) {
  return std::ranges::count(kinds, kind) > 0;
}

bool HasTarget(Kind kind, const Census& census) {
  if (kind == Kind::kFailPoint || ActsOnRequest(kind))
    return std::ranges::any_of(census.visits,
                               [&](const auto& entry) { return Fits(kind, entry.first); });
  if (NeedsDisk(kind)) return !census.disk_users.empty();
  if (Restarts(kind)) return !census.resumable.empty();
  if (ActsOnRecords(kind)) return !census.inputs.empty();
  if (ActsOnDependency(kind)) return !census.dependencies.empty();
  if (kind == Kind::kMoveLeader) return !census.partitions.empty();
  if (kind == Kind::kMoveCoordinator) return !census.coordinated.empty();
  return !census.processes.empty() || !ActsOnProcess(kind);
}

}  // namespace

bool AsksFor(const SearchOptions& options, Kind kind) {
  return Lists(options.only, kind) || Lists(options.also, kind);
}

Mix MixFor(const SearchOptions& options, const Census& census) {
  Mix mix;
  for (int number = 0; number < kKindCount; ++number) {
    const auto kind = static_cast<Kind>(number);
    if (Lists(options.without, kind) || !HasTarget(kind, census)) continue;
    const auto* usual = std::ranges::find(kSurvivable, kind, &Weighted<Kind>::value);
    if (AsksFor(options, kind)) {
      mix.push_back({kind, kWantedWeight});
    } else if (options.only.empty() && usual != std::end(kSurvivable) &&
               (census.replicated || !LosesBrokerData(kind))) {
      mix.push_back(*usual);
    }
  }
  return mix;
}

bool Restarts(Kind kind) {
  return kind == Kind::kKill || kind == Kind::kStop || kind == Kind::kLosePower ||
         kind == Kind::kLoseDisk;
}

bool NeedsDisk(Kind kind) { return kind >= Kind::kLosePower && kind <= Kind::kFailDisk; }

bool LosesBrokerData(Kind kind) {
  return kind == Kind::kBrokerLosesPower || kind == Kind::kBrokerLosesDisk;
}

bool IsRoutine(const Place& place) {
  constexpr Request kRoutine[] = {Request::kFetch, Request::kHeartbeat, Request::kMetadata,
                                  Request::kFindCoordinator, Request::kConsumerGroupHeartbeat};
  return std::ranges::count(kRoutine, place.request) > 0;
}

int WeightOf(const Place& place) {
  if (place.type == Trigger::kPoint) return 16;
  switch (place.request) {
    case Request::kEndTxn:
      return 16;
    case Request::kProduce:
    case Request::kTxnOffsetCommit:
      return 12;
    case Request::kOffsetCommit:
    case Request::kAddOffsetsToTxn:
      return 8;
    case Request::kAddPartitionsToTxn:
    case Request::kWriteTxnMarkers:
      return 4;
    case Request::kJoinGroup:
    case Request::kSyncGroup:
    case Request::kConsumerGroupHeartbeat:
    case Request::kFetch:
      return 2;
    default:
      return 1;
  }
}

bool Fits(Kind kind, const Place& place) {
  if (kind == Kind::kFailPoint) return place.type == Trigger::kPoint;
  if (!ActsOnRequest(kind)) return true;
  return place.type == (ActsOnReply(kind) ? Trigger::kAfter : Trigger::kBefore) &&
         (kind != Kind::kRefuse || !RefusalsOf(place.request).empty());
}

std::span<const ErrorCode> RefusalsOf(Request request) {
  using enum ErrorCode;
  static constexpr ErrorCode kOfProduce[] = {kNotLeaderOrFollower, kNotEnoughReplicas};
  static constexpr ErrorCode kOfLeaders[] = {kNotLeaderOrFollower};
  static constexpr ErrorCode kOfCoordinators[] = {kNotCoordinator, kCoordinatorLoadInProgress};
  static constexpr ErrorCode kOfCommits[] = {kNotCoordinator, kRebalanceInProgress};
  static constexpr ErrorCode kOfTransactions[] = {kNotCoordinator, kConcurrentTransactions};
  switch (request) {
    case Request::kProduce:
      return kOfProduce;
    case Request::kFetch:
    case Request::kListOffsets:
      return kOfLeaders;
    case Request::kOffsetCommit:
      return kOfCommits;
    case Request::kOffsetFetch:
    case Request::kJoinGroup:
    case Request::kSyncGroup:
    case Request::kHeartbeat:
    case Request::kConsumerGroupHeartbeat:
    case Request::kTxnOffsetCommit:
      return kOfCoordinators;
    case Request::kAddPartitionsToTxn:
    case Request::kAddOffsetsToTxn:
    case Request::kEndTxn:
      return kOfTransactions;
    default:
      return {};
  }
}

}  // namespace ksim::fault
