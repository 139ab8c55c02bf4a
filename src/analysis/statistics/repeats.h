#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// Statistics over whole runs. A run's own interval knows nothing of what changes from one run to the next, so none of
// this uses it. Rates are above zero, and in the order in which they were measured.
namespace gradmark {

struct Estimate {
  double value = 0;
  // The 95% CI. One run has none.
  std::optional<double> low, high;
};

// A time or a cost of this value, with the interval that it has from being inversely proportional to `rate`.
Estimate inverse_of(const Estimate& rate, double value);

// Welch's degrees of freedom for two means, each with its variance and its count of two or more. They are capped, since
// his own are too many when one side has only a few runs that happen to agree.
double welch_freedom(double variance_a, double count_a, double variance_b, double count_b);

// Their geometric mean.
Estimate pool_rates(std::span<const double> rates);

// `other` over `base`, from runs that have nothing to do with each other.
Estimate independent_ratio(std::span<const double> base, std::span<const double> other);
// The same from runs that took turns, round by round, so that a slow spell of the machine cancels.
Estimate paired_ratio(std::span<const double> base, std::span<const double> other);

enum class Verdict : uint8_t { kFaster, kSlower, kSame, kInconclusive };
constexpr auto names_of(Verdict /*tag*/) { return std::array{"faster", "slower", "same", "inconclusive"}; }

// "Same" needs the whole interval within `tolerance` of 1.
Verdict verdict_on(const Estimate& ratio, double tolerance);

struct Fleet {
  double median = 0;
  std::vector<bool> is_outlier;
};

// An outlier is further from the median than `least_share`, and far further than the others are.
Fleet summarize_fleet(std::span<const double> rates, double least_share);

}  // namespace gradmark
