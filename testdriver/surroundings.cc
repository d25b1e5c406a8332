#include "testdriver/surroundings.h"

#include <cstdlib>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "fault/report/page.h"
#include "gtest/gtest.h"
#include "sim/error.h"

namespace ksim {
namespace {

std::string TestName() {
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  return absl::StrReplaceAll(absl::StrCat(test.test_suite_name(), ".", test.name()), {{"/", "_"}});
}

}  // namespace

std::optional<uint64_t> SeedFromEnvironment() {
  const char* text = std::getenv("KSIM_SEED");
  uint64_t seed = 0;
  if (text == nullptr) return std::nullopt;
  if (absl::SimpleAtoi(text, &seed)) return seed;
  throw SimulationError(absl::StrCat("KSIM_SEED is \"", text, "\", but must be a whole number"));
}

std::string SaveOutput(std::string_view extension, std::string_view what,
                       std::string_view contents) {
  const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  const std::string name = absl::StrCat(TestName(), extension);
  const std::string path = outputs ? absl::StrCat(outputs, "/", name) : ::testing::TempDir() + name;
  if (!(std::ofstream(path, std::ios::binary) << contents).flush())
    return absl::StrCat(what, " cannot be written to ", path, "\n");
  return absl::StrCat(what, " is ", outputs ? name + " in the test's outputs" : path, "\n");
}

std::string SaveTrace(std::string_view trace) {
  const absl::StatusOr<std::string> page = fault::TimelinePage(trace, TestName());
  return SaveOutput(".jsonl", "The trace", trace) +
         (page.ok() ? SaveOutput(".html", "The timeline", *page)
                    : absl::StrCat(page.status().message(), "\n"));
}

}  // namespace ksim
