#include "analysis/acceptance.h"

#include <cmath>

#include "analysis/rate_search.h"
#include "support/scratch.h"

namespace gradmark {
namespace {

// 600 steps of a second, which end `slowing` slower than they begin.
Result burned_in(double rate, double slowing = 0) {
  Result result{.settings = {.phase = SharePhase::kTogether},
                .suite = SuitePlace{.limits = AcceptanceLimits()},
                .seconds = 600,
                .throughput = Throughput{rate}};
  for (int i = 0; i < 600; ++i) result.steps.push_back({.seconds = i < 300 ? 1 : 1 / (1 - slowing), .samples = 100});
  result.telemetry.gpu_watts = 300;
  return result;
}

std::string failures(const std::vector<Result>& results) {
  std::string text;
  for (const AcceptanceCheck& verdict : judge_acceptance(results))
    text += verdict.passed == true ? "" : verdict.what + ": " + verdict.detail;
  return text;
}

TEST(Acceptance, FailsOnEachOfItsFourFaults) {
  EXPECT_EQ(failures({burned_in(100), burned_in(95, 0.05), burned_in(101)}), "");
  EXPECT_THAT(failures({burned_in(100), burned_in(80), burned_in(101)}), HasSubstr("is 20% below the median"));
  EXPECT_THAT(failures({burned_in(100), burned_in(100, 0.2)}), HasSubstr("ended 20% slower"));
  Result hot = burned_in(100);
  hot.health = {"it was throttled; cool it"};
  EXPECT_THAT(failures({burned_in(100), hot}), testing::EndsWith("it was throttled"));
  Result wrong = burned_in(100);
  wrong.throughput.reset();
  wrong.reasons = {"a convolution is off; run selftest"};
  EXPECT_THAT(failures({burned_in(100), burned_in(100), wrong}), testing::EndsWith("a convolution is off"));
}

TEST(RateSearch, EndsJustBelowTheHighestRateThatPasses) {
  for (const double highest : {17.0, 50.0, 83.0, 99.9}) {
    double best = 0;
    for (RateSearch search(100); const auto rate = search.next();) {
      search.record(*rate, *rate <= highest);
      if (*rate <= highest) best = *rate;
    }
    EXPECT_GE(best, 0.95 * highest);
  }
}

TEST(RateSearch, ArrivalsArePoisson) {
  const std::vector<double> times = poisson_arrivals(20'000, 50, Random{1});
  EXPECT_NEAR(times.back(), 400, 1e-6);
  double long_gaps = 0;
  for (size_t i = 1; i < times.size(); ++i) long_gaps += times[i] - times[i - 1] > 2.0 / 50 ? 1 : 0;
  EXPECT_NEAR(long_gaps / 20'000, std::exp(-2), 0.01);
}

}  // namespace
}  // namespace gradmark
