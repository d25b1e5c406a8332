// Has the word count's next start read its input from the beginning.

#include "examples/word_count/word_count.h"
#include "live/live.h"
#include "streams/runtime/kafka_streams.h"

int main(int argc, char** argv) {
  return ksim::live::Main(argc, argv, [](ksim::Config& file) -> absl::StatusOr<ksim::Application> {
    const ksim::Config settings = word_count::WithDefaults(file);
    KSIM_ASSIGN_OR_RETURN(file, ksim::streams::ClientConfig(settings));
    return [settings](ksim::Env& env) { return ksim::streams::ResetApplication(env, settings); };
  });
}
