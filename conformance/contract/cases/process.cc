// The rest of Env: files, threads, locks, time and settings.

#include <atomic>
#include <mutex>

#include "conformance/contract/trial.h"
#include "kafka/files.h"
#include "kafka/sync.h"

namespace ksim::contract {
namespace {

using Mode = FileSystem::Mode;

std::string NewDirectory(Trial& t) {
  std::string directory = t.cluster().ScratchDirectory();
  Ok(t.env().files().CreateDirectories(directory));
  return directory;
}

CONTRACT(Files, AppendKeepsAndReplaceEmpties) {
  FileSystem& files = t.env().files();
  const std::string path = NewDirectory(t) + "/file";
  Ok(Ok(files.Open(path, Mode::kAppend))->Append("ab"));
  Ok(Ok(files.Open(path, Mode::kAppend))->Append("c"));
  Equal(Ok(files.ReadAll(path)), "abc");
  Ok(files.Open(path, Mode::kReplace));
  Equal(Ok(files.Stat(path)).size_bytes, 0);
}

CONTRACT(Files, AReadIsShortOnlyAtTheEndAndSurvivesRemoval) {
  FileSystem& files = t.env().files();
  const std::string path = NewDirectory(t) + "/file";
  Ok(files.WriteAll(path, "abcde"));
  const auto file = Ok(files.Open(path, Mode::kRead));
  Ok(files.Remove(path));
  std::string buffer(3, '-');
  Equal(Ok(file->Read(3, absl::MakeSpan(buffer))), 2);
  Equal(buffer, "de-");
  Equal(Ok(file->Read(9, absl::MakeSpan(buffer))), 0);
}

CONTRACT(Files, WhatIsMissingIsNotFound) {
  FileSystem& files = t.env().files();
  const std::string path = NewDirectory(t) + "/missing";
  True(absl::IsNotFound(files.Open(path, Mode::kRead).status()));
  True(absl::IsNotFound(files.Open(path + "/file", Mode::kAppend).status()));
  True(absl::IsNotFound(files.Stat(path).status()));
  True(absl::IsNotFound(files.List(path).status()));
  True(absl::IsNotFound(files.Rename(path, path + "2")));
  True(absl::IsNotFound(files.Remove(path)));
}

CONTRACT(Files, FoldersAreListedRenamedIntoAndRemovedWhole) {
  FileSystem& files = t.env().files();
  const std::string directory = NewDirectory(t);
  Ok(files.CreateDirectories(directory + "/b/deep"));
  Ok(files.WriteAll(directory + "/c", "new"));
  Ok(files.WriteAll(directory + "/a", "old"));
  Equal(Ok(files.List(directory)), {"a", "b", "c"});
  True(Ok(files.Stat(directory + "/b")).is_directory);
  Ok(files.Rename(directory + "/c", directory + "/a"));
  Ok(files.Remove(directory + "/b"));
  Equal(Ok(files.List(directory)), {"a"});
  Equal(Ok(files.ReadAll(directory + "/a")), "new");
}

CONTRACT(Files, ALockExcludesItsOwnProcessUntilDestroyed) {
  FileSystem& files = t.env().files();
  const std::string path = NewDirectory(t) + "/lock";
  auto lock = Ok(files.Lock(path));
  True(absl::IsFailedPrecondition(files.Lock(path).status()));
  lock.reset();
  // A child that another thread is starting shares the descriptor for a moment.
  t.Await([&] { return files.Lock(path).ok(); });
}

CONTRACT(Threads, AMutexExcludesAcrossASleep) {
  Mutex mutex(t.env());
  int count = 0;
  const auto add = [&] {
    const std::scoped_lock lock(mutex);
    const int seen = count;
    t.env().Sleep(absl::Milliseconds(20));
    count = seen + 1;
  };
  const auto thread = t.env().Spawn("adder", add);
  add();
  thread->Join();
  thread->Join();
  Equal(count, 2);
}

CONTRACT(Threads, ABoundedChannelKeepsOrderAndDrainsAfterClose) {
  Channel<std::string> channel(t.env(), 2);
  Equal(channel.Receive(absl::Milliseconds(10)), std::nullopt);
  const auto sender = t.env().Spawn("sender", [&] {
    for (const std::string& number : Numbers(20)) channel.Send(number);
    channel.Close();
  });
  Strings received;
  while (const auto value = channel.Receive()) received.push_back(*value);
  Equal(received, Numbers(20));
  True(!channel.Send("late"));
}

CONTRACT(Threads, AStopRequestWakesAWaiter) {
  True(!t.env().WaitForStop(absl::Milliseconds(10)));
  const auto stopper = t.env().Spawn("stopper", [&] { t.env().RequestStop(); });
  True(t.env().WaitForStop());
  True(t.env().stopping());
}

CONTRACT(Threads, BackgroundJobsRun) {
  const auto runs = std::make_shared<std::atomic<int>>(0);
  for (int i = 0; i < 10; ++i) t.env().background().Schedule([runs] { ++*runs; });
  t.env().background().RunPending();
  t.Await([&] { return *runs == 10; });
}

CONTRACT(Process, SleepAdvancesUptimeAndPointsPass) {
  const absl::Duration before = t.env().Uptime();
  t.env().Sleep(absl::Milliseconds(30));
  True(t.env().Uptime() - before >= absl::Milliseconds(30));
  Ok(t.env().Point("anywhere"));
  True(t.env().Random() != t.env().Random());
}

CONTRACT(Process, AMisspeltSettingGetsASuggestion) {
  const absl::Status status = t.env().NewProducer({{"linger.sm", "5"}}).status();
  True(absl::IsInvalidArgument(status));
  True(status.message().ends_with("did you mean \"linger.ms\"?"));
}

}  // namespace
}  // namespace ksim::contract
