#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>

#include "conformance/streams/run_case.h"

int main(int argc, char** argv) {
  if (argc < 2 || std::string_view(argv[1]) == "--help") {
    std::cerr << "usage: run_topology CASE.json...\n";
    return argc < 2 ? 2 : 0;
  }
  // `bazel run` changes the working directory, and says where the user stood.
  const char* origin = std::getenv("BUILD_WORKING_DIRECTORY");
  for (int i = 1; i < argc; ++i) {
    try {
      const auto path = std::filesystem::path(origin ? origin : ".") / argv[i];
      std::cout << ksim::conformance::RunCase(ksim::conformance::ReadCase(path)).dump() << '\n';
    } catch (const std::exception& error) {
      std::cerr << "run_topology: " << argv[i] << ": " << error.what() << '\n';
      return 2;
    }
  }
  return 0;
}
