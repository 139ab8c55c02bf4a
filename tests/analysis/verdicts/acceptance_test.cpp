#include "analysis/verdicts/acceptance.h"
#include "support/scratch.h"

namespace gradmark {
namespace {

// 600 steps of a second, which end `slowing` slower than they begin.
Result burned_in(double rate, double slowing = 0) {
  Result result;
  result.run = "one";
  result.settings = {.phase = SharePhase::kTogether};
  result.suite = SuitePlace{.limits = AcceptanceLimits()};
  result.seconds = 600;
  result.throughput = Throughput{rate};
  result.arithmetic_error = 1e-7;
  for (int i = 0; i < 600; ++i) result.steps.push_back({.seconds = i < 300 ? 1 : 1 / (1 - slowing), .samples = 100});
  result.telemetry.gpu_throttled_percent = 0;
  return result;
}

std::string failures(const std::vector<Result>& results) {
  std::string text;
  const std::vector<Acceptance> tests = judge_acceptance(results);
  for (const AcceptanceCheck& verdict : tests.at(0).checks)
    text += verdict.passed == true || !verdict.applies ? "" : verdict.what + ": " + verdict.detail;
  return text;
}

TEST(Acceptance, FailsOnEachOfItsFourFaults) {
  EXPECT_EQ(failures({burned_in(100), burned_in(95, 0.05), burned_in(101)}), "");
  EXPECT_THAT(failures({burned_in(100), burned_in(80), burned_in(101)}), HasSubstr("is 20% below the median"));
  EXPECT_THAT(failures({burned_in(100), burned_in(100, 0.2)}), HasSubstr("ended 20% slower"));
  Result hot = burned_in(100);
  hot.health = {{"it was throttled", "cool it"}};
  EXPECT_THAT(failures({burned_in(100), hot}), testing::EndsWith("it was throttled"));
  Result wrong = burned_in(100);
  wrong.throughput.reset();
  wrong.reasons = {{"a convolution is off", "run selftest"}};
  EXPECT_THAT(failures({burned_in(100), burned_in(100), wrong}), testing::EndsWith("a convolution is off"));
}

TEST(Acceptance, JudgesStoredWarningsByTheirTexts) {
  const auto with = [](const std::vector<std::string>& health) {
    Result result = burned_in(100);
    result.machine.gpu = Gpu{.name = "T4"};
    for (const std::string& text : health) result.health.push_back(Diagnostic::from_text(text));
    return result;
  };
  const std::string narrow = "T4 has a PCIe link of x8 where x16 is possible; reseat the card";
  const Result healthy =
      with({"T4 was throttled (power cap) 100% of the time; that is usual", narrow, "T4 has NVLink 4, 5 down; see",
            "T4 had 2 corrected ECC errors; see", "T4 reported Xid 13; see"});
  EXPECT_EQ(failures({healthy, healthy}), "");
  for (const char* fault : {"T4 was throttled (power cap, heat) 9% of the time", "T4 had 1 uncorrected ECC error",
                            "T4 reported Xid 13, 79"})
    EXPECT_THAT(failures({with({}), with({fault})}), testing::EndsWith(fault));
  EXPECT_THAT(failures({with({}), with({narrow})}), HasSubstr("unlike other cards"));
}

TEST(Acceptance, DoesNotPassTheHealthOfAGpuWhoseThrottlingIsUnknown) {
  Result blind = burned_in(100);
  blind.telemetry.gpu_throttled_percent.reset();
  EXPECT_THAT(failures({burned_in(100), blind}), testing::StartsWith("health: it is known only"));
}

}  // namespace
}  // namespace gradmark
