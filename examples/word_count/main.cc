#include "examples/word_count/word_count.h"
#include "live/live.h"
#include "streams/streams.h"

int main(int argc, char** argv) {
  return ksim::live::Main(
      argc, argv,
      ksim::streams::Configurable(word_count::OnTheDsl(), word_count::WithDefaults({})));
}
