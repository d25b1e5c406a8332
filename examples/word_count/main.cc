#include "examples/word_count/word_count.h"
#include "live/live.h"
#include "streams/runtime/kafka_streams.h"

int main(int argc, char** argv) {
  return ksim::live::Main(argc, argv, [](ksim::Config& file) -> absl::StatusOr<ksim::Application> {
    const ksim::Config settings = word_count::WithDefaults(file);
    KSIM_ASSIGN_OR_RETURN(file, ksim::streams::ClientConfig(settings));
    return word_count::WordCount(settings);
  });
}
