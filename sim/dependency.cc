#include "sim/dependency.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/kernel/fiber.h"
#include "sim/world.h"

namespace ksim {

std::optional<std::string> Dependency::Transaction::Get(std::string_view key) const {
  const auto found = dependency_.rows_.find(key);
  return found == dependency_.rows_.end() ? std::nullopt : std::optional(found->second);
}

void Dependency::Transaction::Put(std::string key, std::string value) {
  dependency_.world_.history().Record(event::SideEffect{dependency_.name_, caller_, value, key});
  dependency_.rows_[std::move(key)] = std::move(value);
}

void Dependency::Transaction::Do(std::string effect) {
  dependency_.world_.history().Record(event::SideEffect{dependency_.name_, caller_, effect});
  dependency_.effects_.push_back(std::move(effect));
}

Dependency::Dependency(sim::World& world, std::string_view name)
    : world_(world),
      name_(world.history().Intern(name)),
      call_point_(absl::StrCat(name, ".call")),
      reply_point_(absl::StrCat(name, ".reply")) {}

void Dependency::SetUp(bool up) {
  if (std::exchange(up_, up) == up) return;
  world_.history().Record(
      event::NodeChanged{name_, up ? event::NodeChanged::kStarted : event::NodeChanged::kKilled});
}

absl::Status Dependency::Call(Env& env, std::string effect) {
  return Transact(env, [&](Transaction& transaction) { transaction.Do(std::move(effect)); });
}

absl::Status Dependency::Put(Env& env, std::string key, std::string value) {
  return Transact(
      env, [&](Transaction& transaction) { transaction.Put(std::move(key), std::move(value)); });
}

absl::StatusOr<std::optional<std::string>> Dependency::Get(Env& env, std::string_view key) {
  std::optional<std::string> value;
  KSIM_RETURN_IF_ERROR(
      Transact(env, [&](Transaction& transaction) { value = transaction.Get(key); }));
  return value;
}

absl::Status Dependency::Transact(Env& env, absl::FunctionRef<void(Transaction&)> body) {
  KSIM_RETURN_IF_ERROR(env.Point(call_point_));
  Travel(env);
  const sim::Fiber* caller = sim::Fiber::current();
  const bool reached = up_ && caller != nullptr;
  if (reached) {
    Transaction transaction(*this, world_.history().Intern(caller->host().name()));
    body(transaction);
  }
  Travel(env);
  return reached ? env.Point(reply_point_)
                 : absl::UnavailableError(absl::StrCat(name_, " is down"));
}

void Dependency::Travel(Env& env) const {
  sim::Time way(500);
  if (const sim::Time delay = sim::FromAbsl(delay_); delay > sim::Time(0) && sim::Fiber::current())
    way += sim::Fiber::current()->host().random().Between(delay / 4, delay * 3 / 4);
  env.Sleep(sim::ToAbsl(way));
}

}  // namespace ksim
