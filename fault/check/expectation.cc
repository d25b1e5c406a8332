#include "fault/check/expectation.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace ksim::fault {
namespace {

// Where an output has one effect for each record read, the nth effect of a process is its nth's.
std::map<const Effect*, const Record*> PairByPosition(const Ledger& ledger, const Output& output,
                                                      const std::set<std::string>& inputs) {
  std::map<std::string_view, std::map<std::pair<size_t, Offset>, const Record*>> read;
  for (const auto& [name, partition] : ledger.partitions()) {
    if (!inputs.contains(std::string(name.topic))) continue;
    for (const auto& [group, reading] : partition.groups) {
      for (const auto& delivery : reading.deliveries) {
        auto next =
            std::ranges::lower_bound(partition.records, delivery->offsets.first, {},
                                     [](const auto& stored) { return stored.record.offset; });
        for (; next != partition.records.end() && Covers(delivery->offsets, next->record.offset);
             ++next)
          read[delivery->process][{delivery.index, next->record.offset}] = &next->record;
      }
    }
  }
  std::map<std::string_view, std::vector<const Effect*>> done;
  for (const Effect& effect : output.effects) {
    if (!effect.setup) done[effect.process].push_back(&effect);
  }
  std::map<const Effect*, const Record*> pairs;
  for (const auto& [process, effects] : done) {
    if (effects.size() != read[process].size()) return {};
    auto effect = effects.begin();
    for (const auto& [when, record] : read[process]) pairs[*effect++] = record;
  }
  return pairs;
}

std::map<Bytes, int> KeyCounts(const Output& output) {
  std::map<Bytes, int> counts;
  for (const Effect& effect : output.effects) {
    if (!effect.setup) ++counts[Bytes(effect.key)];
  }
  return counts;
}

bool HasOtherWork(const Outputs& outputs, const Output& emits) {
  return std::ranges::any_of(outputs.all(), [&](const auto& other) {
    return other.first.type != OutputName::kEmits &&
           std::ranges::any_of(other.second.effects, [&](const Effect& effect) {
             return !effect.setup && emits.writers.contains(effect.process);
           });
  });
}

}  // namespace

Intake::Intake(const Ledger& ledger, const std::set<std::string>& topics) {
  const std::hash<NullableBytes> hash;
  for (const auto& [name, partition] : ledger.partitions()) {
    if (!topics.contains(std::string(name.topic))) continue;
    for (const auto& [record, batch] : partition.records) {
      if (!partition.Owes(record.offset)) continue;
      contents.push_back(31 * hash(record.key) + hash(record.value));
      offsets += contents.back() * (static_cast<size_t>(record.offset) + 1);
    }
  }
  std::ranges::sort(contents);
}

std::map<Bytes, const Effect*> LatestByKey(const Output& output) {
  std::map<Bytes, const Effect*> latest;
  for (const Effect& effect : output.effects) {
    if (effect.key) latest[Bytes(effect.key)] = &effect;
  }
  std::erase_if(latest, [](const auto& entry) { return !entry.second->value; });
  return latest;
}

Expectation::Expectation(const Ledger& ledger, const Outputs& outputs, const OutputName& name)
    : inputs(outputs.InputsOf(outputs[name])),
      intake(ledger, inputs),
      transactional(outputs[name].transactional),
      idempotent(outputs[name].idempotent),
      acks_all(outputs[name].acks_all),
      commentary(name.type == OutputName::kEmits && HasOtherWork(outputs, outputs[name])),
      key_counts(KeyCounts(outputs[name])),
      quoted(inputs) {
  const Output& output = outputs[name];
  const Tracer tracer(ledger, inputs);
  std::map<const Effect*, const Record*> by_position;
  if (name.type != OutputName::kTopic) by_position = PairByPosition(ledger, output, inputs);
  std::map<std::tuple<NullableBytes, std::string_view, NullableBytes>, int> lane_numbers = {
      {{}, 0}};
  for (const Effect& effect : output.effects) {
    if (effect.setup) continue;
    auto& [item, expected] = *items.try_emplace(Item::Of(effect)).first;
    expected.count.most = ++expected.count.least;
    if (expected.lane < 0) {
      const bool positional = by_position.contains(&effect) && tracer.Quoted(effect).empty();
      const Record* origin = positional ? by_position.at(&effect) : tracer.Origin(effect);
      if (origin != nullptr) expected.origin = Item::Of(*origin);
      // Records without a key are spread over a topic's partitions, whatever their origin.
      const bool by_origin =
          origin != nullptr && (name.type != OutputName::kTopic || effect.key) &&
          (origin->key || (effect.key && ledger.partitions().contains({origin->topic, 1})));
      // Nor have they an order among themselves, so each is a lane of its own.
      const NullableBytes source = !by_origin    ? std::nullopt
                                   : origin->key ? origin->key
                                                 : origin->value;
      expected.lane =
          lane_numbers
              .try_emplace({effect.key, by_origin ? origin->topic : "", source}, lanes.size())
              .first->second;
      lanes.resize(lane_numbers.size());
    }
    lanes[expected.lane].push_back(&item);
  }
  for (const auto& [key, effect] : LatestByKey(output)) {
    if (!effect->setup) latest.emplace(key, effect->value);
  }
  Narrow(ledger, output);
}

void Expectation::Narrow(const Ledger& ledger, const Output& output) {
  const Intake other(ledger, inputs);
  same_intake &= other.contents == intake.contents;
  same_offsets &= other.offsets == intake.offsets;

  std::map<Item, int> counts;
  for (const Effect& effect : output.effects) {
    if (!effect.setup) ++counts[Item::Of(effect)];
  }
  same_items &= counts.size() == items.size();
  for (auto& [item, expected] : items) {
    expected.count = {std::min(expected.count.least, counts[item]),
                      std::max(expected.count.most, counts[item])};
    same_items &= counts[item] > 0;
  }
  same_key_counts &= KeyCounts(output) == key_counts;

  std::map<Bytes, const Effect*> ends = LatestByKey(output);
  std::erase_if(ends, [](const auto& entry) { return entry.second->setup; });
  same_latest &= ends.size() == latest.size();
  same_latest &=
      std::erase_if(latest, [&](const auto& entry) {
        return !ends.contains(entry.first) || ends.at(entry.first)->value != entry.second;
      }) == 0;
  std::erase_if(quoted, [&](const std::string& topic) {
    return Unquoted(ledger, output, topic, {}) != nullptr;
  });
  same_keyed_order &= OutOfOrder(output, /*unkeyed_too=*/false) == nullptr;
  same_order &= OutOfOrder(output, /*unkeyed_too=*/true) == nullptr;
}

// Repeats may come at any time, so each lane need only be a subsequence.
const Item* Expectation::OutOfOrder(const Output& output, bool unkeyed_too) const {
  std::vector<size_t> reached(lanes.size());
  for (const Effect& effect : output.effects) {
    const auto found = items.find(Item::Of(effect));
    if (found == items.end()) continue;
    const int lane = found->second.lane;
    if (reached[lane] < lanes[lane].size() && lanes[lane][reached[lane]] == &found->first)
      ++reached[lane];
  }
  for (size_t lane = unkeyed_too ? 0 : 1; lane < lanes.size(); ++lane) {
    if (reached[lane] < lanes[lane].size()) return lanes[lane][reached[lane]];
  }
  return nullptr;
}

const Record* Unquoted(const Ledger& ledger, const Output& output, const std::string& topic,
                       const std::set<Item>& excused) {
  const Tracer tracer(ledger, {topic});
  std::set<const Record*> seen;
  for (const Effect& effect : output.effects) {
    for (const Record* record : tracer.Quoted(effect)) seen.insert(record);
  }
  for (const Record* record : tracer.records()) {
    if (!seen.contains(record) && !excused.contains(Item::Of(*record))) return record;
  }
  return nullptr;
}

}  // namespace ksim::fault
