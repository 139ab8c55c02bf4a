#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/statistics/repeats.h"

// Whether something has changed, when many cases are watched at once. Values are above zero, in the order of time.
namespace gradmark {

// The chance of any false alarm, over all that is judged together.
constexpr double kFalseAlarms = 0.05;

// `other` over `base`. Each end of the interval is wrong in at most kFalseAlarms / `comparisons` of all cases
// (Bonferroni). A side of one run borrows the scatter of the other, and two such sides have no interval.
Estimate widened_ratio(std::span<const double> base, std::span<const double> other, bool took_turns,
                       int64_t comparisons);

struct LevelChange {
  // Of the first value at the new level.
  size_t index = 0;
  // The new level over the one before it.
  double ratio = 1;
};

// Steps of 2% or more that the scatter of the values does not explain, when `series` such lists are searched. The
// variance of their logarithms is taken to be at least `least_variance`, since a few values may agree by chance.
std::vector<LevelChange> level_changes(std::span<const double> values, int64_t series, double least_variance = 0);

// The variance of the logarithm of the geometric mean of two or more repeats.
double variance_of_log_mean(std::span<const double> repeats);

}  // namespace gradmark
