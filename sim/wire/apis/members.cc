// The APIs of a group's members, in the classic protocol and in KIP-848's.

#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/protocol/group_messages.h"
#include "sim/wire/apis/apis.h"

namespace ksim::sim::wire {
namespace {

void Describe(Fields& in, GroupMetadata& member) {
  in(member.group_id, member.generation, member.member_id);
  in.Since(3, member.instance_id);
}

bool ConcernsTheMember(ErrorCode error) {
  return error == ErrorCode::kUnknownMemberId || error == ErrorCode::kFencedInstanceId;
}

}  // namespace

Reply JoinGroup(Exchange& exchange, Fields& in) {
  JoinGroupRequest request{.version = in.version()};
  in(request.member.group_id, request.session_timeout_ms);
  request.rebalance_timeout_ms = request.session_timeout_ms;
  in.Since(1, request.rebalance_timeout_ms);
  in(request.member.member_id);
  in.Since(5, request.member.instance_id);
  in(request.protocol_type);
  in.Array(request.protocols, [&](auto& protocol) { in(protocol.name, Blob{protocol.metadata}); });
  in.Since(8, /*reason=*/NullableString());

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    const JoinGroupResponse& joined = call->response;
    out.ThrottleTime(2);
    out(joined.error, joined.generation);
    out.Before(7, joined.protocol_name);
    out.Since(7, OrNull{joined.protocol_type}, OrNull{joined.protocol_name});
    out(joined.leader);
    out.Since(9, joined.skip_assignment);
    // A refusal repeats the id that it refuses, but a full group has its member start afresh.
    const bool repeats =
        joined.member_id.empty() && joined.error != ErrorCode::kGroupMaxSizeReached;
    out(repeats ? call->request.member.member_id : joined.member_id);
    out.Array(joined.members, [&](const JoinGroupResponse::Member& member) {
      out(member.member_id);
      out.Since(5, member.instance_id);
      out(Blob{member.metadata});
    });
  };
}

Reply SyncGroup(Exchange& exchange, Fields& in) {
  SyncGroupRequest request;
  Describe(in, request.member);
  in.Since(5, request.protocol_type, request.protocol_name);
  in.Array(request.assignments, [&](auto& given) { in(given.member_id, Blob{given.assignment}); });
  const bool complete = in.version() < 5 || (request.protocol_type && request.protocol_name);
  const auto call = exchange.Ask(
      std::move(request), complete ? ErrorCode::kNone : ErrorCode::kInconsistentGroupProtocol);

  return [call](Fields& out) {
    const SyncGroupResponse& synced = call->response;
    out.ThrottleTime(1);
    out(synced.error);
    out.Since(5, OrNull{synced.protocol_type}, OrNull{synced.protocol_name});
    out(Blob{synced.assignment});
  };
}

Reply Heartbeat(Exchange& exchange, Fields& in) {
  HeartbeatRequest request;
  Describe(in, request.member);

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    out.ThrottleTime(1);
    out(call->response.error);
  };
}

Reply LeaveGroup(Exchange& exchange, Fields& in) {
  std::string group_id;
  std::vector<CallRef<LeaveGroupRequest>> calls;
  const auto describe_member = [&](CallRef<LeaveGroupRequest>& call) {
    GroupMetadata member{group_id};
    in(member.member_id);
    in.Since(3, member.instance_id);
    in.Since(5, /*reason=*/NullableString());
    // Each call copies the group's id, so stop at the limit.
    if (calls.size() > Exchange::kMaxCalls) in.Fail();
    call = exchange.Ask(LeaveGroupRequest{std::move(member)});
  };
  in(group_id);
  in.version() >= 3 ? void(in.Array(calls, describe_member))
                    : describe_member(calls.emplace_back());

  return [calls = std::move(calls)](Fields& out) {
    ErrorCode error = ErrorCode::kNone;
    for (const auto& call : calls) {
      if (out.version() < 3 || !ConcernsTheMember(call->response.error))
        error = call->response.error;
    }
    out.ThrottleTime(1);
    out(error);
    if (out.version() < 3) return;
    if (error != ErrorCode::kNone) return void(out.Length(0));
    out.Array(calls, [&](const auto& call) {
      out(call->request.member.member_id, call->request.member.instance_id, call->response.error);
    });
  };
}

Reply ConsumerGroupHeartbeat(Exchange& exchange, Fields& in) {
  ConsumerGroupHeartbeatRequest request;
  GroupMetadata& member = request.member;
  in(member.group_id, member.member_id, member.generation, member.instance_id,
     /*rack=*/NullableString(), request.rebalance_timeout_ms, request.subscribed_topics);
  in.Since(1, request.subscribed_regex);
  in(request.assignor);
  if (in.Partitions(request.owned.emplace(), Naming::kId, /*nullable=*/true)) {
    // Those of deleted topics no longer matter.
    if (member.generation != ConsumerGroupHeartbeatRequest::kJoin)
      std::erase_if(*request.owned,
                    [](const auto& owned) { return TopicIds::IsUnknown(owned.topic); });
  } else {
    request.owned.reset();
  }
  // Version 0 leaves it to the coordinator to name a new member.
  if (in.version() == 0 && member.member_id.empty() &&
      member.generation == ConsumerGroupHeartbeatRequest::kJoin)
    member.member_id =
        absl::StrCat(absl::Hex(exchange.directory().cluster.controller().host().random().Next()));

  return [call = exchange.Ask(std::move(request))](Fields& out) {
    const ConsumerGroupHeartbeatResponse& beat = call->response;
    out.ThrottleTime();
    out(beat.error, OrNull{beat.message}, OrNull{beat.member_id}, beat.member_epoch,
        beat.heartbeat_interval_ms,
        /*has_assignment=*/int8_t{beat.assignment ? int8_t{1} : int8_t{-1}});
    if (beat.assignment) out.Struct([&] { out.Partitions(*beat.assignment, Naming::kId); });
  };
}

}  // namespace ksim::sim::wire
