// The APIs that read and change settings. Only those of topics can be changed.

#include "sim/wire/apis/configs.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "sim/wire/apis/apis.h"

namespace ksim::sim::wire {
namespace {

constexpr int8_t kTopicResource = 2;
constexpr int8_t kBrokerResource = 4;

constexpr int8_t kTopicSource = 1;
constexpr int8_t kStaticBrokerSource = 4;
constexpr int8_t kDefaultSource = 5;

enum Operation : int8_t { kSet, kDelete, kAppend, kSubtract };

struct Edit {
  std::string name;
  int8_t operation = kSet;
  NullableString value;
};

struct Alteration {
  int8_t type = 0;
  std::string name;
  std::vector<Edit> edits;
  CallRef<IncrementalAlterConfigsRequest> call;
};

// Returns why the edits make no request, or nothing.
std::string Translate(const Alteration& wanted, IncrementalAlterConfigsRequest& request) {
  if (wanted.type != kTopicResource) return "ksim changes only the settings of topics";
  std::set<std::string_view> seen;
  for (const auto& [name, operation, value] : wanted.edits) {
    if (!seen.insert(name).second) return "a setting is named twice";
    if (operation < kSet || operation > kSubtract) return "an operation is unknown";
    if (operation == kDelete) {
      request.unset.push_back(name);
    } else if (value) {
      (operation == kSet      ? request.set
       : operation == kAppend ? request.append
                              : request.subtract)[name] = *value;
    } else {
      return "a setting's value is null";
    }
  }
  return "";
}

Reply Alter(Exchange& exchange, Fields& in, bool incremental) {
  std::vector<Alteration> alterations;
  std::map<std::pair<int8_t, std::string>, int> mentions;
  bool validate_only = false;
  in.Array(alterations, [&](Alteration& wanted) {
    in(wanted.type, wanted.name);
    in.Array(wanted.edits, [&](Edit& edit) {
      incremental ? in(edit.name, edit.operation, edit.value) : in(edit.name, edit.value);
    });
    ++mentions[{wanted.type, wanted.name}];
  });
  in(validate_only);
  for (Alteration& wanted : alterations) {
    IncrementalAlterConfigsRequest request{
        .topic = wanted.name, .validate_only = validate_only, .unset_the_rest = !incremental};
    const std::string flaw = mentions[{wanted.type, wanted.name}] > 1 ? "a resource is named twice"
                                                                      : Translate(wanted, request);
    wanted.call = exchange.Ask(std::move(request),
                               flaw.empty() ? ErrorCode::kNone : ErrorCode::kInvalidRequest);
    wanted.call->response.message = flaw;
  }

  return [alterations = std::move(alterations)](Fields& out) {
    out.ThrottleTime();
    out.Array(alterations, [&](const Alteration& done) {
      out(done.call->response.error, OrNull{done.call->response.message}, done.type, done.name);
    });
  };
}

}  // namespace

std::vector<Setting> ListSettings(const DescribeConfigsResponse& described) {
  std::vector<Setting> settings;
  for (const auto& [name, value] :
       Merged(Merged(described.defaults, described.from_broker), described.own)) {
    settings.push_back({name, value,
                        described.own.contains(name)           ? kTopicSource
                        : described.from_broker.contains(name) ? kStaticBrokerSource
                                                               : kDefaultSource});
  }
  return settings;
}

Reply DescribeConfigs(Exchange& exchange, Fields& in) {
  struct Query {
    int8_t type = 0;
    std::string name;
    std::optional<std::vector<std::string>> keys;
    CallRef<DescribeConfigsRequest> call;
  };
  std::vector<Query> queries;
  bool with_synonyms = false;
  in.Array(queries, [&](Query& query) {
    in(query.type, query.name, query.keys);
    const bool of_broker = query.type == kBrokerResource &&
                           (query.name.empty() || query.name == std::to_string(exchange.broker()));
    const bool known = of_broker || query.type == kTopicResource;
    query.call = exchange.Ask(DescribeConfigsRequest{query.name, of_broker},
                              known ? ErrorCode::kNone : ErrorCode::kInvalidRequest);
  });
  in(with_synonyms);
  in.Since(3, /*with_documentation=*/bool{});

  return [queries = std::move(queries), with_synonyms](Fields& out) {
    out.ThrottleTime();
    out.Array(queries, [&](const Query& query) {
      const bool read_only = query.type == kBrokerResource;
      std::vector<Setting> settings;
      // No name stands for the cluster's dynamic defaults, of which there are none.
      if (!query.name.empty()) settings = ListSettings(query.call->response);
      if (query.keys && !query.keys->empty()) {
        std::erase_if(settings, [&](const Setting& setting) {
          return std::ranges::count(*query.keys, setting.name) == 0;
        });
      }
      out(query.call->response.error, NullableString(), query.type, query.name);
      out.Array(settings, [&](const Setting& setting) {
        out(setting.name, setting.value, read_only, setting.source, /*sensitive=*/false);
        std::vector<Setting> synonyms(with_synonyms ? 1 : 0, setting);
        out.Array(synonyms, [&](const Setting& s) { out(s.name, s.value, s.source); });
        out.Since(3, /*type=*/int8_t{0}, /*documentation=*/NullableString());
      });
    });
  };
}

Reply AlterConfigs(Exchange& exchange, Fields& in) {
  return Alter(exchange, in, /*incremental=*/false);
}

Reply IncrementalAlterConfigs(Exchange& exchange, Fields& in) {
  return Alter(exchange, in, /*incremental=*/true);
}

}  // namespace ksim::sim::wire
