#include "fault/check/judge.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fault/check/log_checks.h"
#include "fmt/format.h"
#include "kafka/config.h"

namespace ksim::fault {
namespace {

bool Names(const std::vector<std::string>& list, std::string_view name) {
  return std::ranges::count(list, name) > 0;
}

std::string Content(const Item& item) {
  return (item.key ? Shown(NullableBytes(item.key)) + "=" : "") + Shown(NullableBytes(item.value));
}

// Long values are shown from just before where they differ.
std::pair<std::string, std::string> Contrasted(NullableBytes one, NullableBytes other) {
  constexpr ptrdiff_t kContext = 16;
  if (!one || !other) return {one ? Shown(one) : "absent", Shown(other)};
  const ptrdiff_t same = std::ranges::mismatch(*one, *other).in1 - one->begin();
  if (same <= 2 * kContext) return {Shown(one), Shown(other)};
  return {"..." + Shown(one->substr(same - kContext)),
          "..." + Shown(other->substr(same - kContext))};
}

RecordName NameOf(const Record& record) {
  return {{record.topic, record.partition}, record.offset};
}

}  // namespace

// One output of one run.
class Judge::Hearing {
 public:
  Hearing(const Judge& judge, const Ledger& ledger, const Outputs& outputs, const OutputName& name,
          bool outside_failed)
      : judge_(judge),
        ledger_(ledger),
        outputs_(outputs),
        name_(name),
        output_(outputs[name]),
        expected_(judge.expectations_.at(name)),
        terms_(judge.TermsOf(name, expected_)) {
    for (const Effect& effect : output_.effects) {
      const Item item = Item::Of(effect);
      if (expected_.items.contains(item)) {
        copies_[item].push_back(effect.event);
      } else if (!effect.setup) {
        novel_.try_emplace(item.key, &effect);
      }
      if (!effect.setup) by_key_[item.key].push_back(effect.event);
      if (effect.setup) ++early_[item.key];
    }
    Intake intake(ledger, expected_.inputs);
    const std::vector<size_t>& usual = expected_.intake.contents;
    same_intake_ =
        expected_.same_intake ? intake.contents == usual : intake.contents.size() == usual.size();
    whole_intake_ = expected_.same_intake ? std::ranges::includes(intake.contents, usual)
                                          : intake.contents.size() >= usual.size();
    values_may_change_ = outside_failed || !same_intake_ || expected_.inputs.empty() ||
                         (expected_.same_offsets && intake.offsets != expected_.intake.offsets);
  }

  std::optional<Violation> Run() {
    if (!terms_.declared && expected_.inputs.empty() && LostToUncleanElection())
      return std::nullopt;
    std::optional<Violation> found;
    const auto check = [&](std::string_view promise, bool demanded, auto checker) {
      if (!found && demanded && !Names(judge_.promises_.ignore, promise))
        found = (this->*checker)();
    };
    const bool comparable = same_intake_ || (terms_.declared && whole_intake_);
    check(promise::kNoLoss, terms_.no_loss, &Hearing::CheckLoss);
    check(promise::kNoDuplicate, terms_.no_duplicate && comparable, &Hearing::CheckDuplicates);
    check(promise::kSameResult, terms_.no_loss && whole_intake_, &Hearing::CheckValues);
    check(promise::kSameResult, terms_.same_latest && comparable, &Hearing::CheckLatest);
    check(promise::kOrder, terms_.in_order && same_intake_, &Hearing::CheckOrder);
    return found;
  }

 private:
  // The inputs that went elsewhere than without faults, as to a topic of dead letters.
  struct Diversion {
    bool Excuses(const std::optional<Item>& origin) const {
      return untraced || (any && (!origin || inputs.contains(*origin)));
    }

    bool any = false;
    bool untraced = false;
    std::set<Item> inputs;
  };

  const Diversion& diversion() {
    if (diversion_) return *diversion_;
    Diversion& found = diversion_.emplace();
    std::optional<Tracer> tracer;
    for (const auto& [name, output] : outputs_.all()) {
      const auto usual = judge_.expectations_.find(name);
      const bool known = usual != judge_.expectations_.end();
      if (name.type == OutputName::kEmits || name == name_ || (known && !usual->second.same_items))
        continue;
      for (const Effect& effect : output.effects) {
        if (effect.setup || (known && usual->second.items.contains(Item::Of(effect)))) continue;
        found.any = true;
        // What waits in a retry topic has yet to arrive.
        if (IsReadByWriters(name.name)) break;
        if (!tracer) tracer.emplace(ledger_, expected_.inputs);
        const Record* origin = tracer->Origin(effect);
        if (origin != nullptr) found.inputs.insert(Item::Of(*origin));
        found.untraced |= origin == nullptr;
      }
    }
    return found;
  }

  bool LostToUncleanElection() const {
    return name_.type == OutputName::kTopic &&
           std::ranges::any_of(ledger_.partitions(), [&](const auto& entry) {
             return entry.first.topic == name_.name && entry.second.unclean;
           });
  }

  bool IsReadByWriters(std::string_view topic) const {
    for (const auto& [name, partition] : ledger_.partitions()) {
      if (name.topic != topic) continue;
      for (const auto& [group, reading] : partition.groups) {
        for (const auto& read : reading.deliveries) {
          if (output_.writers.contains(read->process)) return true;
        }
      }
    }
    return false;
  }

  std::optional<RecordName> Find(const std::optional<Item>& origin) const {
    const Tracer tracer(ledger_, expected_.inputs);
    for (const Record* record : tracer.records()) {
      if (origin == Item::Of(*record)) return NameOf(*record);
    }
    return std::nullopt;
  }

  Violation Broken(std::string_view promise, std::string_view what,
                   std::optional<RecordName> record, std::vector<size_t> evidence = {}) const {
    return {promise, absl::StrCat(ToString(name_), ": ", what), record, std::move(evidence)};
  }

  Violation Lost(std::string_view what, std::optional<RecordName> record,
                 std::vector<size_t> evidence = {}) const {
    Violation violation = Broken(promise::kNoLoss, what, record, std::move(evidence));
    if (record) {
      for (const auto& [group, reading] : ledger_.partitions().at(record->partition).groups) {
        if (!reading.commits.empty() && reading.commits.back()->offset > record->offset)
          absl::StrAppend(&violation.detail, ", yet group ", group, " has committed past ",
                          ToString(*record));
      }
    }
    if (!expected_.acks_all)
      violation.detail += "; with acks below all, Kafka may lose what it has acknowledged";
    return violation;
  }

  // The writes of the item that were aborted or taken back.
  std::vector<size_t> Attempts(const Item& item) const {
    std::vector<size_t> events;
    for (const auto& [name, partition] : ledger_.partitions()) {
      if (name_.type != OutputName::kTopic || name.topic != name_.name) continue;
      for (const Ledger::Batch& batch : partition.batches) {
        sim::ForEachRecord({batch.appended->batch}, [&](const Record& record) {
          if (Item::Of(record) == item) events.push_back(batch.appended.index);
        });
      }
    }
    return events;
  }

  std::optional<Violation> CheckLoss() {
    if (!expected_.same_items) {
      for (const std::string& topic : expected_.quoted) {
        const Record* record =
            diversion().untraced ? nullptr : Unquoted(ledger_, output_, topic, diversion().inputs);
        if (record != nullptr && same_intake_ == whole_intake_)
          return Lost(fmt::format("nothing came of the record {}", Content(Item::Of(*record))),
                      NameOf(*record));
      }
    }
    if (!whole_intake_) return std::nullopt;
    for (const auto& [item, usual] : expected_.items) {
      if (!expected_.same_items) break;
      // With something new under its key it may have changed, and the count must tell.
      if (std::ssize(copies_[item]) >= usual.count.least || novel_.contains(item.key) ||
          diversion().Excuses(usual.origin))
        continue;
      return Lost(Content(item) + " is missing", Find(usual.origin), Attempts(item));
    }
    for (const auto& [key, count] : expected_.key_counts) {
      if (!expected_.same_key_counts || std::ssize(by_key_[key]) + early_[key] >= count ||
          diversion().any)
        continue;
      return Lost(CountOf(key, count), std::nullopt);
    }
    return std::nullopt;
  }

  std::string CountOf(const Bytes& key, int usual) {
    return fmt::format("there are {}{}, and {} without faults", by_key_[key].size(),
                       key ? " with the key " + Shown(NullableBytes(key)) : "", usual);
  }

  std::optional<Violation> CheckDuplicates() {
    for (const auto& [item, copies] : copies_) {
      const Expectation::Expected& usual = expected_.items.at(item);
      if (!expected_.same_items || std::ssize(copies) <= usual.count.most) continue;
      return Broken(promise::kNoDuplicate,
                    fmt::format("{} is there {} times, and {} without faults", Content(item),
                                copies.size(), usual.count.most),
                    Find(usual.origin), copies);
    }
    for (const auto& [key, count] : expected_.key_counts) {
      if (!expected_.same_key_counts || std::ssize(by_key_[key]) <= count || diversion().any)
        continue;
      return Broken(promise::kNoDuplicate, CountOf(key, count), std::nullopt,
                    {by_key_[key].back()});
    }
    return std::nullopt;
  }

  // Under at-least-once, state that counts a record twice changes all that follows.
  std::optional<Violation> CheckValues() {
    if (!expected_.same_items || values_may_change_ ||
        (!terms_.no_duplicate && outputs_.HadRedelivery(output_)))
      return std::nullopt;
    for (const auto& [item, usual] : expected_.items) {
      if (!copies_[item].empty() || !novel_.contains(item.key) || diversion().Excuses(usual.origin))
        continue;
      const Effect& instead = *novel_.at(item.key);
      return Broken(
          promise::kSameResult,
          fmt::format("{} is missing, and {} is new", Content(item), Content(Item::Of(instead))),
          Find(usual.origin), {instead.event});
    }
    return std::nullopt;
  }

  std::optional<Violation> CheckLatest() {
    const std::map<Bytes, const Effect*> latest = LatestByKey(output_);
    for (const auto& [key, value] : expected_.latest) {
      const Effect* end = latest.contains(key) ? latest.at(key) : nullptr;
      if ((end != nullptr && end->value == value) || diversion().any) continue;
      const bool is_novel = end != nullptr && !expected_.items.contains(Item::Of(*end));
      if (is_novel && values_may_change_ && !terms_.declared) continue;
      std::vector<size_t> writes = by_key_[key];
      constexpr ptrdiff_t kShownWrites = 4;
      writes.erase(writes.begin(), writes.end() - std::min(kShownWrites, std::ssize(writes)));
      const auto [got, usual] = Contrasted(end ? end->value : std::nullopt, NullableBytes(value));
      return Broken(promise::kSameResult,
                    fmt::format("{} ends as {}, and as {} without faults",
                                Shown(NullableBytes(key)), got, usual),
                    end == nullptr ? Find(expected_.items.at({key, value}).origin) : std::nullopt,
                    std::move(writes));
    }
    return std::nullopt;
  }

  std::optional<Violation> CheckOrder() {
    const bool declared = Names(judge_.promises_.in_order, name_.name);
    const Item* early = expected_.OutOfOrder(output_, declared && expected_.same_order);
    if (early == nullptr || !novel_.empty() || (diversion().any && !declared)) return std::nullopt;
    const std::vector<const Item*>& lane = expected_.lanes[expected_.items.at(*early).lane];
    if (std::ranges::any_of(lane, [&](const Item* item) {
          return std::ssize(copies_[*item]) < expected_.items.at(*item).count.most;
        }))
      return std::nullopt;
    const Item& late = **std::prev(std::find(lane.begin() + 1, lane.end(), early));
    return Broken(
        promise::kOrder, fmt::format("{} has overtaken {}", Content(*early), Content(late)),
        Find(expected_.items.at(late).origin), {copies_[*early].back(), copies_[late].front()});
  }

  const Judge& judge_;
  const Ledger& ledger_;
  const Outputs& outputs_;
  const OutputName& name_;
  const Output& output_;
  const Expectation& expected_;
  const Terms terms_;

  std::map<Item, std::vector<size_t>> copies_;
  std::map<Bytes, std::vector<size_t>> by_key_;
  std::map<Bytes, int> early_;  // Before the first record of a life: set-up, or else recovery.
  std::map<Bytes, const Effect*> novel_;  // For each key, the first that no plain run has.
  bool same_intake_;
  bool whole_intake_;
  bool values_may_change_;
  std::optional<Diversion> diversion_;
};

void Judge::Learn(const Ledger& ledger) {
  groups_.Learn(ledger);
  const Outputs outputs(ledger);
  for (auto& [name, expectation] : expectations_) expectation.Narrow(ledger, outputs[name]);
  if (std::exchange(learnt_, true)) return;
  for (const auto& [name, output] : outputs.all()) {
    if (!std::ranges::all_of(output.effects, &Effect::setup))
      expectations_.try_emplace(name, ledger, outputs, name);
  }
}

Judge::Terms Judge::TermsOf(const OutputName& name, const Expectation& expected) const {
  if (Names(promises_.ignore, name.name)) return {};
  const bool exactly = Names(promises_.exactly_once, name.name);
  const bool at_least = Names(promises_.at_least_once, name.name);
  const bool at_most = Names(promises_.at_most_once, name.name);
  const bool consumes = !expected.inputs.empty();
  Terms terms{.no_loss = exactly || at_least,
              .no_duplicate = exactly || at_most,
              .declared = exactly || at_least || at_most};
  if (!terms.declared) {
    // A consumer's commit claims that it has dealt with a record, whatever its producer's settings.
    terms.no_loss = name.type == OutputName::kEmits ? expected.same_items && !expected.commentary
                                                    : consumes || expected.acks_all;
    terms.no_duplicate = expected.transactional && consumes;
  }
  terms.same_latest =
      terms.no_loss && terms.no_duplicate && expected.same_latest && !expected.latest.empty();
  // A row may be written any number of times, as long as it ends right.
  if (name.type == OutputName::kRows)
    return {.same_latest = consumes && !at_least && !at_most && !expected.latest.empty(),
            .declared = exactly};
  terms.in_order = expected.same_items && expected.same_keyed_order &&
                   (Names(promises_.in_order, name.name) ||
                    (expected.idempotent && name.type == OutputName::kTopic &&
                     expected.inputs.size() <= 1 && expected.lanes.size() > 1));
  const bool countable = expected.same_items || expected.same_key_counts;
  terms.no_loss &= countable || !expected.quoted.empty();
  terms.no_duplicate &= countable;
  return terms;
}

absl::Status Judge::Validate(const std::vector<std::string_view>& checkers) const {
  std::vector<std::string_view> known;
  known.reserve(expectations_.size());
  for (const auto& [name, expected] : expectations_) known.push_back(name.name);
  for (const auto* list : {&promises_.exactly_once, &promises_.at_least_once,
                           &promises_.at_most_once, &promises_.in_order, &promises_.ignore}) {
    if (list == &promises_.ignore) {
      known.insert(known.end(), std::begin(promise::kAll), std::end(promise::kAll));
      known.insert(known.end(), checkers.begin(), checkers.end());
    }
    for (const std::string& wanted : *list) {
      if (std::ranges::count(known, wanted) == 0)
        return absl::InvalidArgumentError(UnknownName("output", wanted, known) +
                                          " (without faults, nothing of that name is written)");
      const bool checkable = std::ranges::any_of(expectations_, [&](const auto& entry) {
        const Terms terms = TermsOf(entry.first, entry.second);
        if (entry.first.name != wanted) return false;
        if (list == &promises_.in_order)
          return terms.in_order && (entry.second.same_order || entry.second.lanes.size() > 1);
        return list == &promises_.exactly_once
                   ? terms.no_duplicate || terms.same_latest
                   : entry.first.type == OutputName::kRows || terms.no_loss || terms.no_duplicate;
      });
      if (!checkable && list != &promises_.ignore) {
        return absl::InvalidArgumentError(
            absl::StrCat("the promise for \"", wanted,
                         "\" cannot be checked: even without faults, that output changes with "
                         "timing. Check it in the test's body"));
      }
    }
  }
  return absl::OkStatus();
}

std::string Judge::Describe() const {
  std::string text;
  for (const auto& [name, expected] : expectations_) {
    const Terms terms = TermsOf(name, expected);
    std::vector<std::string_view> demands;
    if (terms.no_loss) demands.push_back(terms.no_duplicate ? "exactly once" : "at least once");
    if (!terms.no_loss && terms.no_duplicate) demands.emplace_back("at most once");
    if (terms.in_order) demands.emplace_back("in order");
    if (terms.same_latest) demands.emplace_back("same final values");
    if (demands.empty())
      demands.emplace_back(
          Names(promises_.ignore, name.name)
              ? "ignored"
              : "NOT CHECKED, since nothing is promised or it changes with timing");
    absl::StrAppend(&text, "  ", ToString(name), ": ", absl::StrJoin(demands, ", "), "\n");
  }
  return text;
}

std::optional<Violation> Judge::Check(const Ledger& ledger, bool outside_failed) const {
  for (const std::vector<Violation>& found : {CheckLogs(ledger), groups_.Check(ledger)}) {
    for (const Violation& violation : found) {
      if (!Names(promises_.ignore, violation.promise)) return violation;
    }
  }
  const Outputs outputs(ledger);
  for (const auto& [name, expected] : expectations_) {
    if (auto violation = Hearing(*this, ledger, outputs, name, outside_failed).Run())
      return violation;
  }
  return std::nullopt;
}

Tally Judge::Count(const Ledger& ledger) const {
  Tally tally;
  const Outputs outputs(ledger);
  for (const auto& [name, expected] : expectations_) {
    if (!expected.same_items || name.type == OutputName::kRows ||
        Names(promises_.ignore, name.name))
      continue;
    std::map<Item, int> counts;
    for (const Effect& effect : outputs[name].effects) ++counts[Item::Of(effect)];
    for (const auto& [item, usual] : expected.items) {
      tally.lost += std::max(usual.count.least - counts[item], 0);
      tally.duplicated += std::max(counts[item] - usual.count.most, 0);
    }
  }
  return tally;
}

}  // namespace ksim::fault
