#include "streams/state/buffered_rows.h"

#include <algorithm>
#include <random>

#include "gtest/gtest.h"
#include "streams/state/timed_store.h"

namespace ksim::streams::internal {
namespace {

using Model = std::map<std::string, std::string>;
using Pairs = std::vector<std::pair<std::string, std::string>>;

// Short keys over the bytes at which orderings go wrong.
std::string RandomKey(std::mt19937& random) {
  std::string key(random() % 4, ' ');
  for (char& byte : key) byte = "\0\1a\xff"[random() % 4];
  return key;
}

Pairs Expected(const Model& model, const KeyRange& range) {
  Pairs pairs;
  for (const auto& [key, value] : model) {
    if (key >= range.from && (!range.to || key < *range.to)) pairs.emplace_back(key, value);
  }
  if (range.reverse) std::ranges::reverse(pairs);
  return pairs;
}

Pairs Scanned(BufferedRows& rows, const KeyRange& range) {
  Pairs pairs;
  rows.Scan(range, [&](std::string_view key, const Row& row) {
    pairs.emplace_back(key, row.value);
    return true;
  });
  return pairs;
}

size_t RowsIn(Database& database) { return database.Read(KeyRange::Under("r"), 1 << 20)->size(); }

TEST(BufferedRows, ActLikeAMapThroughCommitsAndRollbacks) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose.
  const auto database = NewMemoryDatabase();
  ASSERT_TRUE(database->Write({{"o", "before"}, {"q", "after"}}).ok());
  std::optional<BufferedRows> rows(std::in_place, *database, "p");
  Model model;
  Model committed;
  for (int step = 0; step < 5000; ++step) {
    const std::string key = RandomKey(random);
    const auto dice = random() % 100;
    if (dice < 45) {
      rows->Put(key, model[key] = std::to_string(step), step, Logged::kYes);
    } else if (dice < 70) {
      model.erase(key);
      rows->Put(key, std::nullopt, step, Logged::kYes);
    } else if (dice < 73) {
      rows->Commit();
      committed = model;
    } else if (dice < 75) {
      rows.emplace(*database, "p");
      model = committed;
    } else {
      KeyRange range{key, RandomKey(random), dice % 2 == 0};
      if (dice % 3 == 0) range.to.reset();
      ASSERT_EQ(Scanned(*rows, range), Expected(model, range)) << "step " << step;
    }
    ASSERT_EQ(rows->Get(key).value_or(Row{"none"}).value,
              model.contains(key) ? model[key] : "none");
  }
}

TEST(BufferedRows, LogOnlyTheLastWriteOfAKey) {
  const auto database = NewMemoryDatabase();
  BufferedRows rows(*database, "p");
  rows.Put("b", "1", 0, Logged::kYes);
  rows.Put("b", "2", 0, Logged::kYes);
  rows.Put("a", std::nullopt, 0, Logged::kYes);
  rows.Put("c", "3", 0, Logged::kNo);
  Pairs logged;
  for (int round = 0; round < 2; ++round) {
    rows.TakeChanges([&](std::string_view key, NullableBytes value, Millis) {
      logged.emplace_back(key, value.value_or("null"));
    });
  }
  EXPECT_EQ(logged, (Pairs{{"a", "null"}, {"b", "2"}}));
}

TEST(WindowedStore, KeepsKeysApartWhateverTheirBytes) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose.
  const auto database = NewMemoryDatabase();
  const StoreSpec spec{.kind = StoreKind::kWindow, .retention = 1000};
  WindowedStore store(spec, *database, "s");
  std::map<std::string, std::map<Millis, std::string>> model;
  for (int step = 0; step < 500; ++step) {
    const std::string key = RandomKey(random);
    const auto start = static_cast<Millis>(random() % 300);
    store.PutAt(key, {start}, model[key][start] = std::to_string(step), 0);
  }
  for (const auto& [key, windows] : model) {
    std::map<Millis, std::string> found;
    store.FetchKeys({key, KeyAfter(key)}, {}, [&](std::string_view at, Slot slot, const Row& row) {
      found[slot.time] = row.value;
      return at == key;
    });
    ASSERT_EQ(found, windows);
  }
}

TEST(WindowedStore, DeletesWhatIsPastRetention) {
  const auto database = NewMemoryDatabase();
  const StoreSpec spec{.kind = StoreKind::kWindow, .retention = 10};
  WindowedStore store(spec, *database, "s");
  for (Millis start = 0; start < 5000; ++start) store.PutAt("k", {start}, "v", start);
  store.Commit();
  EXPECT_EQ(RowsIn(*database), 2 * 11);  // Each has a row in the index too.
}

TEST(VersionedStore, KeepsOnlyWhatItsHistoryCanStillShow) {
  const auto database = NewMemoryDatabase();
  const StoreSpec spec{.kind = StoreKind::kVersioned, .retention = 10};
  VersionedStore store(spec, *database, "s");
  for (Millis time = 0; time < 5; ++time) store.Put("kept", std::to_string(time), time);
  store.Put("deleted", "x", 5);
  store.Put("deleted", std::nullopt, 6);
  store.Put("other", "y", 100);
  store.Commit();
  EXPECT_EQ(store.GetAsOf("kept", 95).value().value, "4");
  EXPECT_FALSE(store.Get("deleted"));
  EXPECT_EQ(RowsIn(*database), 3);  // One for `kept`, and two for `other`.
}

}  // namespace
}  // namespace ksim::streams::internal
