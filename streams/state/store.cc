#include "streams/state/store.h"

#include "absl/strings/str_cat.h"
#include "streams/state/abort.h"
#include "streams/state/timed_store.h"

namespace ksim::streams::internal {
namespace {

std::string Serialized(const Checkpoint& checkpoint) {
  std::string bytes = WithNumber("", checkpoint.current_at);
  AppendField(bytes, checkpoint.topic_id);
  for (const Offset offset : checkpoint.offsets) AppendNumber(bytes, offset);
  return bytes;
}

}  // namespace

Checkpoint Checkpoint::Parse(std::string_view bytes) {
  ByteReader reader(bytes);
  Checkpoint checkpoint;
  checkpoint.current_at = reader.Number();
  checkpoint.topic_id = reader.Field().value_or("");
  while (!reader.rest().empty()) checkpoint.offsets.push_back(reader.Number());
  return checkpoint;
}

std::unique_ptr<Store> Store::New(const StoreSpec& spec, Database& database,
                                  const std::string& id) {
  switch (spec.kind) {
    case StoreKind::kWindow:
    case StoreKind::kSession:
      return std::make_unique<WindowedStore>(spec, database, id);
    case StoreKind::kVersioned:
      return std::make_unique<VersionedStore>(spec, database, id);
    case StoreKind::kKeyValue:
      break;
  }
  return std::make_unique<Store>(spec, database, id);
}

// No id has a colon in it, so no store's prefix starts with another's.
Store::Store(const StoreSpec& spec, Database& database, const std::string& id)
    : spec_(spec), database_(database), id_(id), rows_(database, absl::StrCat("r", id, ":")) {
  const auto stored = database.Get(CheckpointKey());
  AbortIfError(stored.status());
  if (*stored) checkpoint_ = Checkpoint::Parse(**stored);
}

Millis Store::Put(std::string_view key, NullableBytes value, Millis timestamp) {
  rows_.Put(key, value, timestamp, Logged::kYes);
  return kLatest;
}

void Store::Restore(std::string_view key, NullableBytes value, Millis timestamp) {
  rows_.Put(key, value, timestamp, Logged::kNo);
}

void Store::Commit() {
  rows_.Commit({{CheckpointKey(), Serialized(checkpoint_)}});
  while (Expire()) rows_.Commit();
  if (rows_.uncommitted_bytes() > 0) rows_.Commit();
}

void Store::Wipe() {
  rows_.Clear({{CheckpointKey(), std::nullopt}});
  checkpoint_ = {};
}

std::unique_ptr<Store> Store::CommittedView() const {
  std::unique_ptr<Store> view = New(spec_, database_, id_);
  view->AdvanceTime(time());
  return view;
}

}  // namespace ksim::streams::internal
