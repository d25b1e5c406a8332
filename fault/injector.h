// A world's faults: it watches requests and points for their triggers, and fires and heals them.

#ifndef FAULT_INJECTOR_H_
#define FAULT_INJECTOR_H_

#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fault/fault.h"
#include "sim/world.h"

namespace ksim::fault {

// Who wants a fault. Only the test's own must find their target and hold up Settle until they fire.
// A script's must fire in the end, and a search's need not.
enum class Source : uint8_t { kTest, kScript, kSearch };

// A request or a point, as it goes by.
struct Site {
  Trigger::Type type;
  std::string_view process;
  std::string_view point{};
  BrokerId broker = kNoBroker;
  const sim::Call* call = nullptr;
  sim::Interference* interference = nullptr;
};

inline constexpr sim::Time kPatience = std::chrono::seconds(65);

class Armed;

class Injector final : public sim::Injector, sim::Interceptor {
 public:
  // Chooses faults while the run goes on.
  class Director {
   public:
    virtual ~Director() = default;

    // May return a fault to fire here. Its trigger only describes the site.
    virtual std::optional<Spec> OnSite(const Site& /*site*/) { return std::nullopt; }
    virtual void OnCreated(Process& /*process*/) {}
    virtual void OnFired(const Spec& /*spec*/) {}
  };

  static Injector& Of(sim::World& world);
  explicit Injector(sim::World& world);
  ~Injector() override;

  Handle& Add(Spec spec, Source source);
  // From now on a process that fails is started again, as an orchestrator would do. One that
  // throws, or keeps failing long after the last fault, fails the run.
  void Supervise() { supervising_ = true; }
  // For how long after the last fault of a script or a search the run does not count as settled,
  // since an application may wait that long before it tries again.
  void SetPatience(sim::Time patience) { patience_ = patience; }
  // Null for none.
  void SetDirector(Director* director) { director_ = director; }
  // Whether a fault that the test did not inject would fire now.
  bool MayFire(const Spec& spec) const;

  std::string Pending() const override;
  std::vector<std::string> Unfired() const override;
  bool disturbing() const override { return disturbances_ > 0 || restarts_due_ > 0; }

 private:
  friend class Armed;

  absl::Status OnPoint(Process& process, std::string_view point) override;
  void OnCreated(Process& process) override;
  void OnExited(Process& process) override;
  void OnStep() override;
  void Intercept(bool answered, const sim::Host& client, BrokerId broker, const sim::Call& call,
                 sim::Interference& interference) override;

  absl::Status Visit(const Site& site);

  sim::World& world_;
  std::list<Armed> faults_;
  std::list<Armed*> watching_;  // Those that wait for a request, a point or a condition.
  Director* director_ = nullptr;
  int disturbances_ = 0;
  sim::Time patience_ = kPatience;
  std::optional<sim::Time> disturbed_at_;

  bool supervising_ = false;
  int restarts_due_ = 0;
  std::map<std::string, int> failures_;  // Since the last fault fired or ended.
};

}  // namespace ksim::fault

#endif  // FAULT_INJECTOR_H_
