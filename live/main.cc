#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "absl/strings/str_cat.h"
#include "kafka/client/settings.h"
#include "live/live.h"
#include "live/live_env.h"
#include "live/rdkafka/clients.h"

namespace ksim::live {
namespace {

// A signal handler can reach nothing but globals.
sem_t signal_arrived;

void OnSignal(int /*signal*/) {
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  sem_post(&signal_arrived);
}

// While it lives, the first SIGINT or SIGTERM asks `env` to stop.
class StopOnSignal {
 public:
  explicit StopOnSignal(Env& env) {
    sem_init(&signal_arrived, 0, 0);
    on_interrupt_ = std::signal(SIGINT, OnSignal);
    on_terminate_ = std::signal(SIGTERM, OnSignal);
    watcher_ = env.Spawn("ksim-signals", [this, &env] {
      while (sem_wait(&signal_arrived) != 0) continue;
      if (finished_) return;
      env.Log(Severity::kInfo, "stopping; a second signal kills");
      env.RequestStop();
    });
  }

  ~StopOnSignal() {
    std::signal(SIGINT, on_interrupt_);
    std::signal(SIGTERM, on_terminate_);
    finished_ = true;
    sem_post(&signal_arrived);
  }

 private:
  void (*on_interrupt_)(int);
  void (*on_terminate_)(int);
  std::atomic<bool> finished_ = false;
  std::unique_ptr<Thread> watcher_;
};

// `bazel run` changes the working directory, and says where the user stood.
std::string AsTheUserMeantIt(const std::string& path) {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  return directory == nullptr || path.starts_with('/') ? path : absl::StrCat(directory, "/", path);
}

absl::Status Run(int argc, char** argv, const ApplicationFactory& factory) {
  Config config;
  if (argc > 1) {
    KSIM_ASSIGN_OR_RETURN(config, ReadProperties(AsTheUserMeantIt(argv[1])));
  }
  KSIM_ASSIGN_OR_RETURN(const Application application, factory(config));
  KSIM_ASSIGN_OR_RETURN(const std::unique_ptr<Env> env, NewEnv(config));
  if (argc > 2) {
    // They are not quoted, since one may be a secret.
    env->Log(Severity::kWarning, "ignoring the arguments after the properties file");
  }
  const StopOnSignal stop_on_signal(*env);
  KSIM_ASSIGN_OR_RETURN(const client::ClientSettings settings,
                        client::CheckAdminConfig(WithDefaultBrokers(config), {}));
  KSIM_RETURN_IF_ERROR(rdkafka::AwaitBroker(*env, settings));
  return env->stopping() ? absl::OkStatus() : application(*env);
}

}  // namespace

int Main(int argc, char** argv, const Application& application) {
  return Main(argc, argv, [&](Config&) -> absl::StatusOr<Application> { return application; });
}

int Main(int argc, char** argv, const ApplicationFactory& factory) {
  std::string_view program = argc > 0 ? argv[0] : "ksim";
  program.remove_prefix(program.rfind('/') + 1);
  if (argc > 1 && (std::string_view(argv[1]) == "--help" || std::string_view(argv[1]) == "-h")) {
    std::puts(absl::StrCat("usage: ", program, " [FILE.properties]").c_str());
    return 0;
  }
  absl::Status status;
  try {
    status = Run(argc, argv, factory);
  } catch (const std::exception& exception) {
    status = absl::UnknownError(absl::StrCat("uncaught exception: ", exception.what()));
  }
  if (status.ok()) return 0;
  std::fputs(absl::StrCat(program, ": ", status.message(), "\n").c_str(), stderr);
  return 1;
}

}  // namespace ksim::live
