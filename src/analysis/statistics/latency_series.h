#pragma once

#include <utility>
#include <vector>

#include "base/math/percentiles.h"
#include "base/math/random.h"

namespace gradmark {

// Durations in the order in which they were seen, in bounded memory. All answers are in milliseconds.
class LatencySeries {
 public:
  void add(double seconds);

  const Percentiles& percentiles() const { return all_; }
  std::optional<double> mean() const;
  // The nearest-rank percentile, however few values there are.
  std::optional<double> rough(double share) const;
  // The 95% CI of a percentile, by Woodruff's method. Neighbouring requests wait in the same queue, so the error
  // comes from how much ten stretches of the series differ. An end is empty if no value lies that far out.
  std::pair<std::optional<double>, std::optional<double>> interval(double share) const;

 private:
  Percentiles all_;
  double sum_ = 0;
  // A random one in `thinning_` of them.
  std::vector<double> kept_;
  uint64_t thinning_ = 1;
  Random random_{0};
};

}  // namespace gradmark
