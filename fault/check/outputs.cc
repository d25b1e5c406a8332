#include "fault/check/outputs.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace ksim::fault {
namespace {

bool InWord(char letter) { return absl::ascii_isalnum(letter) || !absl::ascii_isascii(letter); }

template <typename Visit>
void ForEachWord(NullableBytes key, NullableBytes value, Visit visit) {
  for (const std::string_view text : {key.value_or(""), value.value_or("")}) {
    for (auto start = text.begin();
         (start = std::find_if(start, text.end(), InWord)) != text.end();) {
      const auto end = std::find_if_not(start, text.end(), InWord);
      visit(std::string_view(std::exchange(start, end), end));
    }
  }
}

bool Contains(const Effect& effect, NullableBytes part) {
  return part && !part->empty() &&
         (effect.key.value_or("").find(*part) != std::string_view::npos ||
          effect.value.value_or("").find(*part) != std::string_view::npos);
}

// For each event, whether its process is a consumer that has yet to be given a record.
std::vector<bool> FindSetup(const History& history, std::set<std::string_view>& consumers) {
  for (const Event& event : history.events()) {
    if (const auto* read = std::get_if<event::Delivered>(&event.what))
      consumers.insert(read->process);
    if (const auto* joined = std::get_if<event::AssignmentChanged>(&event.what))
      consumers.insert(joined->process);
  }
  std::set<std::string_view> waiting;
  std::vector<bool> setup;
  for (const Event& event : history.events()) {
    const auto* node = std::get_if<event::NodeChanged>(&event.what);
    if (node != nullptr && node->change == event::NodeChanged::kStarted &&
        consumers.contains(node->node))
      waiting.insert(node->node);
    if (const auto* read = std::get_if<event::Delivered>(&event.what)) waiting.erase(read->process);
    setup.push_back(std::visit(
        [&](const auto& what) {
          if constexpr (requires { what.process; }) return waiting.contains(what.process);
          return false;
        },
        event.what));
  }
  return setup;
}

}  // namespace

std::string ToString(const OutputName& output) {
  constexpr std::string_view kTypes[] = {"topic ", "calls to ", "rows of ", "emitted "};
  return absl::StrCat(kTypes[output.type], output.name);
}

Outputs::Outputs(const Ledger& ledger) : ledger_(ledger) {
  std::set<std::string_view> consumers;
  const std::vector<bool> setup = FindSetup(ledger.history(), consumers);
  for (const auto& [name, partition] : ledger.partitions()) {
    Output* output = nullptr;
    for (const auto& sent : partition.sends) {
      if (sent->process.starts_with("(test")) continue;
      if (output == nullptr) output = &outputs_[{OutputName::kTopic, std::string(name.topic)}];
      output->writers.insert(sent->process);
      output->transactional &= sent->transaction != 0;
      output->idempotent &= sent->batch->producer.valid();
      output->acks_all &= sent->acks == -1;
    }
    for (const auto& [record, batch] : partition.records) {
      if (output == nullptr || batch->sent.what == nullptr ||
          !output->writers.contains(batch->sent->process))
        continue;
      output->effects.push_back({record.key, record.value, batch->sent->process,
                                 batch->appended.index, setup[batch->sent.index]});
    }
  }
  size_t index = 0;
  const auto add = [&](OutputName::Type type, std::string_view name, std::string_view process,
                       NullableBytes key, std::string_view value) {
    Output& output = outputs_[{type, std::string(name)}];
    output.effects.push_back({key, value, process, index, setup[index]});
    output.writers.insert(process);
    output.transactional = false;
  };
  for (const Event& event : ledger.history().events()) {
    if (const auto* call = std::get_if<event::SideEffect>(&event.what))
      add(call->row ? OutputName::kRows : OutputName::kCalls, call->dependency, call->process,
          call->row, call->effect);
    const auto* emitted = std::get_if<event::Emitted>(&event.what);
    if (emitted != nullptr && consumers.contains(emitted->process))
      add(OutputName::kEmits, emitted->name, emitted->process, std::nullopt, emitted->detail);
    ++index;
  }
}

const Output& Outputs::operator[](const OutputName& name) const {
  static const Output& none = *new Output;
  const auto found = outputs_.find(name);
  return found == outputs_.end() ? none : found->second;
}

bool Outputs::Writes(const Output& output, std::string_view topic) const {
  return std::ranges::any_of(
      (*this)[{OutputName::kTopic, std::string(topic)}].writers,
      [&](std::string_view writer) { return output.writers.contains(writer); });
}

std::set<std::string> Outputs::InputsOf(const Output& output) const {
  std::set<std::string> topics;
  for (const auto& [name, partition] : ledger_.partitions()) {
    for (const auto& [group, reading] : partition.groups) {
      const bool read = std::ranges::any_of(reading.deliveries, [&](const auto& delivery) {
        return output.writers.contains(delivery->process);
      });
      if (read && !Writes(output, name.topic)) topics.emplace(name.topic);
    }
  }
  return topics;
}

bool Outputs::HadRedelivery(const Output& output) const {
  for (const auto& [name, partition] : ledger_.partitions()) {
    for (const auto& [group, reading] : partition.groups) {
      if (group.empty() && Writes(output, name.topic)) continue;
      Offset next = 0;
      for (const auto& read : reading.deliveries) {
        if (read->offsets.first < next && output.writers.contains(read->process)) return true;
        next = std::max(next, read->offsets.last() + 1);
      }
    }
  }
  return false;
}

Tracer::Tracer(const Ledger& ledger, const std::set<std::string>& topics) {
  std::set<std::pair<NullableBytes, NullableBytes>> contents;
  for (const auto& [name, partition] : ledger.partitions()) {
    if (!topics.contains(std::string(name.topic))) continue;
    for (const auto& [record, batch] : partition.records) {
      if (!partition.Owes(record.offset) || !contents.emplace(record.key, record.value).second)
        continue;
      records_.push_back(&record);
      ++key_counts_[record.key.value_or("")];
      ForEachWord(record.key, record.value, [&](std::string_view word) {
        const Record*& owner = by_word_.try_emplace(word, &record).first->second;
        if (owner != &record) owner = nullptr;
      });
    }
  }
}

std::vector<const Record*> Tracer::Sharing(const Effect& effect) const {
  std::vector<const Record*> found;
  ForEachWord(effect.key, effect.value, [&](std::string_view word) {
    const auto owner = by_word_.find(word);
    if (owner != by_word_.end() && owner->second != nullptr) found.push_back(owner->second);
  });
  return found;
}

std::vector<const Record*> Tracer::Quoted(const Effect& effect) const {
  std::vector<const Record*> found = Sharing(effect);
  std::erase_if(found, [&](const Record* record) {
    return !Contains(effect, record->value) &&
           !(Contains(effect, record->key) && key_counts_.at(*record->key) == 1);
  });
  return found;
}

const Record* Tracer::Origin(const Effect& effect) const {
  std::vector<const Record*> found = Quoted(effect);
  if (found.empty()) found = Sharing(effect);
  return found.empty() ? nullptr : found.front();
}

}  // namespace ksim::fault
