#include "analysis/statistics/regression.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace gradmark {
namespace {

constexpr int kGatedCases = 20;
constexpr double kGateLimit = 0.98;

class NoisyNights {
 public:
  explicit NoisyNights(uint64_t seed) : generator_(seed) {}

  std::vector<double> runs(double level, size_t count, double noise = 0.02) {
    std::vector<double> rates(count);
    for (double& rate : rates) rate = level * std::exp(noise * normal_(generator_));
    return rates;
  }

  bool fails(double ratio, bool took_turns, size_t repeats = 5) {
    const std::vector<double> base = runs(100, 5);
    return widened_ratio(base, runs(100 * ratio, repeats), took_turns, kGatedCases).high < kGateLimit;
  }

  // The share of nights on which any of the cases fails.
  double alarms(double ratio, bool took_turns, size_t repeats = 5) {
    constexpr int kNights = 10'000;
    int count = 0;
    for (int night = 0; night < kNights; ++night) {
      bool any = false;
      for (int one = 0; one < kGatedCases; ++one) any = fails(ratio, took_turns, repeats) || any;
      count += any ? 1 : 0;
    }
    return static_cast<double>(count) / kNights;
  }

 private:
  std::mt19937_64 generator_;
  std::normal_distribution<double> normal_;
};

TEST(Gate, RaisesFalseAlarmsOnAtMostOneNightInTwenty) {
  NoisyNights nights(1);
  EXPECT_LT(nights.alarms(1, false), 0.005);
  // The worst that is still no regression.
  EXPECT_LE(nights.alarms(kGateLimit, false), 0.05);
  EXPECT_LE(nights.alarms(kGateLimit, true), 0.05);
  EXPECT_LE(nights.alarms(1, false, 1), 0.05);
}

TEST(Gate, CatchesATrueLossOfATenthNineTimesInTen) {
  NoisyNights nights(2);
  for (const bool took_turns : {false, true}) {
    int caught = 0;
    for (int night = 0; night < 5000; ++night) caught += nights.fails(0.9, took_turns) ? 1 : 0;
    EXPECT_GE(caught, 0.9 * 5000) << took_turns;
  }
}

TEST(Gate, TakingTurnsCancelsDrift) {
  const std::vector<double> base{100, 70, 120, 80, 110};
  const std::vector<double> other{90, 63.1, 107.9, 72, 99.1};
  EXPECT_GT(widened_ratio(base, other, false, 1).high, 1);
  EXPECT_LT(widened_ratio(base, other, true, 1).high, 0.92);
}

TEST(Gate, HasWelchsIntervalAndNoneForSingleRuns) {
  // The logarithms have a standard deviation of 0.1 on each side, and Student's t with 4 degrees is 2.132 at 5%.
  const std::vector<double> runs{std::exp(-0.1), 1, std::exp(0.1)};
  EXPECT_NEAR(std::log(widened_ratio(runs, runs, false, 1).high.value_or(0)), 2.132 * 0.1 * std::sqrt(2.0 / 3), 1e-4);
  const Estimate single = widened_ratio(std::vector{2.0}, std::vector{1.0}, false, 1);
  EXPECT_DOUBLE_EQ(single.value, 0.5);
  EXPECT_FALSE(single.high);
}

TEST(LevelChanges, FindsWhereAStepAndADipBegin) {
  NoisyNights nights(3);
  std::vector<double> rates;
  for (const auto& [level, count] : {std::pair(100.0, 12), {85.0, 4}, {100.0, 10}, {120.0, 9}})
    std::ranges::copy(nights.runs(level, count, 0.01), std::back_inserter(rates));
  const std::vector<LevelChange> changes = level_changes(rates, 20);
  ASSERT_EQ(changes.size(), 3);
  EXPECT_EQ((std::array{changes[0].index, changes[1].index, changes[2].index}), (std::array<size_t, 3>{12, 16, 26}));
  EXPECT_NEAR(changes[0].ratio, 0.85, 0.02);
  EXPECT_NEAR(changes[2].ratio, 1.2, 0.02);
}

TEST(LevelChanges, SeldomFindsOneInNoiseAndNeverATinyOne) {
  NoisyNights nights(4);
  int found = 0;
  for (int trial = 0; trial < 2000; ++trial)
    found += level_changes(nights.runs(100, 4 + trial % 40, 0.05), 1).empty() ? 0 : 1;
  EXPECT_LE(found, 0.05 * 2000);
  EXPECT_TRUE(level_changes(std::vector{100.0, 100.0, 100.0, 99.0, 99.0, 99.0}, 1).empty());
  EXPECT_TRUE(level_changes({}, 1).empty());
}

}  // namespace
}  // namespace gradmark
