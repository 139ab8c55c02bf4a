#include <gmock/gmock.h>

#include <cmath>

#include "analysis/statistics/rate_search.h"
#include "serving/load_generator.h"

namespace gradmark {
namespace {

constexpr Request kTallied{.prompt_tokens = 10, .new_tokens = 5};

Measurements tallied_window(const Tally& tally, double seconds) {
  Measurements window;
  window.ranks.resize(1);
  tally.report(seconds, window);
  return window;
}

TEST(Tally, TimesFromTheArrivalAndCountsOnlyWhatSucceeded) {
  Tally tally({.ttft_limit = 0.6, .tpot_limit = 0.2}, 100);
  tally.add(kTallied, 100, {.chunks = {100.5, 100.6, 100.7, 100.8, 100.9}, .prompt_tokens = 10, .new_tokens = 5});
  // Late, with two tokens in each of its later chunks.
  tally.add(kTallied, 101, {.chunks = {102, 102.2, 102.4}, .prompt_tokens = 10, .new_tokens = 5});
  // Slow, once its first chunk of three is allowed for.
  tally.add(kTallied, 102,
            {.chunks = {102.3, 102.9}, .prompt_tokens = 10, .new_tokens = 5, .tokens_in_first_chunk = 3});
  tally.add(kTallied, 103, {.failure = {{RequestFault::kCut, "gone"}}, .chunks = {103.001, 103.002}, .new_tokens = 2});
  const Measurements window = tallied_window(tally, 4);
  const Generation& got = window.generation;
  EXPECT_NEAR(got.first_token_mean_ms.value_or(0), 600, 1e-6);
  EXPECT_NEAR(got.tpot_mean_ms.value_or(0), (100 + 100 + 300) / 3.0, 1e-6);
  EXPECT_NEAR(got.inter_token_mean_ms.value_or(0), 200, 1e-6);
  EXPECT_NEAR(got.request_mean_ms.value_or(0), (900 + 1400 + 900) / 3.0, 1e-6);
  EXPECT_EQ(got.first_token_ms.p50, std::nullopt);
  EXPECT_EQ(got.requests, 4);
  EXPECT_EQ(got.failed, 1);
  EXPECT_EQ(got.goodput, 0.25);
  EXPECT_EQ(got.new_tokens, 15);
  EXPECT_EQ(window.ranks[0].samples, 15);
  EXPECT_DOUBLE_EQ(window.ranks[0].seconds, 4);
  EXPECT_EQ(window.serving.rate, 0.75);
  EXPECT_EQ(tally.late(), 2);
}

TEST(Tally, GivesNoTpotToAReplyThatCameAllAtOnce) {
  Tally tally({.tpot_limit = 0.1}, 0);
  tally.add(kTallied, 0, {.chunks = {3, 3, 3, 3, 3}, .prompt_tokens = 10, .new_tokens = 5});
  const Measurements window = tallied_window(tally, 3);
  EXPECT_EQ(window.generation.tpot_mean_ms, std::nullopt);
  EXPECT_EQ(window.generation.goodput, 0);
  EXPECT_THAT(window.warnings.at(0).cause, testing::HasSubstr("came all at once"));
}

// What each arrival finds at a server that takes one request at a time, for a second each.
std::vector<int> backlogs_at(double rate, int count, uint64_t seed) {
  std::vector<int> backlogs;
  double free_at = 0;
  for (Arrivals arrivals(count, rate, Random{seed}); arrivals.next() < INFINITY;) {
    const double time = arrivals.take();
    backlogs.push_back(static_cast<int>(std::ceil(std::max(0.0, free_at - time))));
    free_at = std::max(free_at, time) + 1;
  }
  return backlogs;
}

TEST(Queue, IsSeenToGrowAboveCapacityAndNotBelow) {
  const auto grown = [](double rate, int count) {
    int seen = 0;
    for (uint64_t seed = 0; seed < 100; ++seed) seen += has_queue_grown(backlogs_at(rate, count, seed)) ? 1 : 0;
    return seen;
  };
  EXPECT_LE(grown(0.85, 300), 2);
  EXPECT_GE(grown(1.4, 300), 90);
  EXPECT_GE(grown(1.15, 3000), 95);
}

// Each value keeps most of the last, as latencies in a queue do. The true median is 100 ms.
TEST(LatencySeries, HasAnIntervalThatCoversTheMedianOfCorrelatedValues) {
  int covered = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random{seed};
    LatencySeries series;
    double drift = 0;
    for (int i = 0; i < 600; ++i) series.add(0.1 + (drift = 0.9 * drift + random.uniform(-0.005, 0.005)));
    const auto [low, high] = series.interval(0.5);
    covered += low < 100 && high > 100 ? 1 : 0;
    EXPECT_LT(high.value_or(INFINITY) - low.value_or(0), 15);
  }
  EXPECT_GE(covered, 180);
}

TEST(LatencySeries, LeavesOpenAnEndThatNoValueBounds) {
  LatencySeries series;
  for (int i = 1; i <= 50; ++i) series.add(i);
  EXPECT_EQ(series.rough(0.99), 50'000);
  EXPECT_EQ(series.interval(0.99).first, std::nullopt);
  for (int i = 51; i <= 300; ++i) series.add(i);
  EXPECT_EQ(series.rough(0.99), 297'000);
  EXPECT_LT(series.interval(0.99).first.value_or(INFINITY), 297'000);
  EXPECT_EQ(series.interval(0.99).second, std::nullopt);
}

}  // namespace
}  // namespace gradmark
