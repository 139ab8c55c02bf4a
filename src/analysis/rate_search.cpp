#include "analysis/rate_search.h"

#include <cmath>

namespace gradmark {

std::optional<double> RateSearch::next() const {
  if (trials_ == 8 || passes_ >= 0.95 * fails_) return std::nullopt;
  // A trial that fails ends early, and one at a low rate is long, so the first is high.
  return trials_ == 0 ? 0.8 * fails_ : (passes_ + fails_) / 2;
}

void RateSearch::record(double rate, bool passed) {
  (passed ? passes_ : fails_) = rate;
  ++trials_;
}

std::vector<double> poisson_arrivals(int64_t count, double rate, Random random) {
  std::vector<double> times(count);
  double clock = 0;
  for (double& time : times) time = clock -= std::log(1 - random.uniform());
  for (double& time : times) time *= static_cast<double>(count) / rate / clock;
  return times;
}

}  // namespace gradmark
