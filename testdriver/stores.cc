#include "testdriver/stores.h"

#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "streams/processor/deployment.h"
#include "streams/state/timed_store.h"

namespace ksim {
namespace {

using streams::internal::Deployment;
using streams::internal::Row;
using streams::internal::Store;
using streams::internal::StoreKind;
using streams::internal::StoreSpec;
using Rows = std::map<std::string, std::string>;
using Instances = std::list<const Deployment*>;

// Lists an instance for as long as it lives.
class Enrolment {
 public:
  Enrolment(std::shared_ptr<Instances> instances, const Deployment& deployment)
      : instances_(std::move(instances)),
        entry_(instances_->insert(instances_->end(), &deployment)) {}
  ~Enrolment() { instances_->erase(entry_); }

 private:
  const std::shared_ptr<Instances> instances_;
  const Instances::iterator entry_;
};

// Less the windows that are past retention at `time`.
Rows RowsOf(Store& store, streams::internal::Millis time) {
  Rows rows;
  const StoreSpec& spec = store.spec();
  if (spec.kind == StoreKind::kWindow || spec.kind == StoreKind::kSession) {
    static_cast<streams::internal::TimedStore&>(store).ScanByTime(
        {.from = time - spec.retention + 1},
        [&](std::string_view key, streams::internal::Slot slot, const Row& row) {
          return rows.emplace(absl::StrCat(key, "@", slot.time, "/", slot.tiebreak), row.value)
              .second;
        });
  } else {
    store.Scan({}, [&](std::string_view key, const Row& row) {
      return rows.emplace(key, row.value).second;
    });
  }
  return rows;
}

std::string FirstDifference(const Rows& held, const Rows& logged) {
  const auto [one, other] = std::ranges::mismatch(held, logged);
  const std::string& key = other == logged.end() || (one != held.end() && one->first < other->first)
                               ? one->first
                               : other->first;
  const auto value = [&](const Rows& rows) {
    return rows.contains(key) ? absl::StrCat("\"", absl::CHexEscape(rows.at(key)), "\"")
                              : "nothing";
  };
  return absl::StrCat("for \"", absl::CHexEscape(key), "\" it has ", value(held),
                      ", and the changelog has ", value(logged));
}

// A store does not know its partition, so it is held against the one that is most like it.
absl::Status CheckStore(Simulation& sim, const Instances& instances, const StoreSpec& spec) {
  const Topic changelog = sim.topic(ChangelogTopic(instances.front()->settings, spec.name));
  const auto memory = streams::internal::NewMemoryDatabase();
  std::list<std::unique_ptr<Store>> rebuilt;
  for (int32_t partition = 0; partition < changelog.partitions(); ++partition) {
    Store& store = *rebuilt.emplace_back(Store::New(spec, *memory, absl::StrCat(partition)));
    for (const Record& record : changelog.Records(partition))
      store.Restore(record.key.value_or(""), record.value, absl::ToUnixMillis(record.timestamp));
  }
  for (const Deployment* instance : instances) {
    for (const std::shared_ptr<Store>& store : instance->StorePartitions(spec.name).second) {
      const Rows held = RowsOf(*store, store->time());
      const auto same = std::ranges::find_if(rebuilt, [&](const auto& candidate) {
        return RowsOf(*candidate, store->time()) == held;
      });
      if (same != rebuilt.end()) {
        rebuilt.erase(same);
        continue;
      }
      const auto nearest = std::ranges::max_element(rebuilt, {}, [&](const auto& candidate) {
        return std::ranges::count_if(RowsOf(*candidate, store->time()),
                                     [&](const auto& row) { return held.contains(row.first); });
      });
      return absl::DataLossError(absl::StrCat(
          "the store ", spec.name, " differs from ", changelog.name(), ": ",
          nearest == rebuilt.end() ? "two instances hold one partition of it"
                                   : FirstDifference(held, RowsOf(**nearest, store->time()))));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckStores(Simulation& sim, const Instances& instances) {
  if (instances.empty()) return absl::OkStatus();
  const Deployment& any = *instances.front();
  for (const auto& [name, spec] : any.topology.graph().stores) {
    if (any.layout.internal_topics.contains(ChangelogTopic(any.settings, name)))
      KSIM_RETURN_IF_ERROR(CheckStore(sim, instances, spec));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Process*> StartStreams(Simulation& sim, const std::vector<std::string>& names,
                                   const streams::Topology& topology, const Config& config) {
  const auto instances = std::make_shared<Instances>();
  const auto id = config.find("application.id");
  sim.AddChecker(absl::StrCat("stores:", id == config.end() ? "" : id->second),
                 [instances](Simulation& settled) { return CheckStores(settled, *instances); });
  const Application application = [=](Env& env) -> absl::Status {
    KSIM_ASSIGN_OR_RETURN(auto running, streams::KafkaStreams::Start(env, topology, config));
    const auto enrolment = env.Own(std::make_unique<Enrolment>(instances, running.deployment()));
    return running.Wait();
  };
  std::vector<Process*> processes;
  processes.reserve(names.size());
  for (const std::string& name : names) processes.push_back(&sim.Start(name, application));
  return processes;
}

}  // namespace ksim
