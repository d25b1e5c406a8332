// The APIs that list, describe and delete groups.

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "sim/wire/apis/apis.h"
#include "sim/wire/apis/shared.h"

namespace ksim::sim::wire {
namespace {

using Member = DescribeGroupResponse::Member;

bool Passes(const std::vector<std::string>& filter, std::string_view value) {
  return filter.empty() || std::ranges::any_of(filter, [&](std::string_view wanted) {
           return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(wanted), value);
         });
}

}  // namespace

Reply ListGroups(Exchange& exchange, Fields& in) {
  std::vector<std::string> states;
  std::vector<std::string> types;
  in.Since(4, states);
  in.Since(5, types);

  return [=, call = exchange.Ask(ListGroupsRequest())](Fields& out) {
    std::erase_if(call->response.groups, [&](const ListGroupsResponse::Group& group) {
      return !Passes(states, group.state) || !Passes(types, group.type);
    });
    out.ThrottleTime(1);
    out(call->response.error);
    out.Array(call->response.groups, [&](const ListGroupsResponse::Group& group) {
      out(group.group_id, group.protocol_type);
      out.Since(4, group.state);
      out.Since(5, group.type);
    });
  };
}

Reply DescribeGroups(Exchange& exchange, Fields& in) {
  auto calls = AskEach<DescribeGroupsRequest>(exchange, in);
  bool operations = false;
  in.Since(3, operations);

  return [calls = std::move(calls), operations](Fields& out) {
    out.ThrottleTime(1);
    out.Array(calls, [&](const CallRef<DescribeGroupsRequest>& call) {
      const DescribeGroupResponse& group = call->response;
      const bool missing = group.error == ErrorCode::kGroupIdNotFound;
      const ErrorCode error = missing && out.version() < 6 ? ErrorCode::kNone : group.error;
      out(error);
      out.Since(6, NullableString());
      out(call->request.group_id, missing ? "Dead" : group.state, group.protocol_type,
          group.assignor);
      out.Array(group.members, [&](const Member& member) {
        out(member.member_id);
        out.Since(4, member.instance_id);
        out(member.client_id, member.client_host, Blob{member.metadata},
            Blob{member.assignment_bytes});
      });
      out.Since(3, AuthorizedOperations(Resource::kGroup, operations && error == ErrorCode::kNone));
    });
  };
}

Reply ConsumerGroupDescribe(Exchange& exchange, Fields& in) {
  auto calls = AskEach<ConsumerGroupDescribeRequest>(exchange, in);
  bool operations = false;
  in(operations);

  return [calls = std::move(calls), operations](Fields& out) {
    out.ThrottleTime();
    out.Array(calls, [&](const CallRef<ConsumerGroupDescribeRequest>& call) {
      const DescribeGroupResponse& group = call->response;
      out(group.error, NullableString(), call->request.group_id, group.state,
          std::max(group.group_epoch, 0), std::max(group.assignment_epoch, 0), group.assignor);
      out.Array(group.members, [&](const Member& member) {
        out(member.member_id, member.instance_id, /*rack=*/NullableString(), member.epoch,
            member.client_id, member.client_host, member.subscribed_topics,
            member.subscribed_regex);
        out.Struct([&] { out.Partitions(member.assignment, Naming::kIdAndName); });
        out.Struct([&] { out.Partitions(member.target, Naming::kIdAndName); });
        out.Since(1, /*speaks_consumer_protocol=*/!member.classic);
      });
      out(AuthorizedOperations(Resource::kGroup, operations && group.error == ErrorCode::kNone));
    });
  };
}

Reply DeleteGroups(Exchange& exchange, Fields& in) {
  return [calls = AskEach<DeleteGroupsRequest>(exchange, in)](Fields& out) {
    out.ThrottleTime();
    out.Array(calls, [&](const auto& call) {
      out(call->request.group_id, call->response.error);
      out.Since(3, OrNull{call->response.message});
    });
  };
}

}  // namespace ksim::sim::wire
