#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/random.h"

namespace gradmark {

// Finds, by halving, the highest rate of requests at which a trial passes.
class RateSearch {
 public:
  // No rate above `capacity` can be kept up.
  explicit RateSearch(double capacity) : fails_(capacity) {}

  // The rate to try, until the answer is known to 5% or eight trials have run.
  std::optional<double> next() const;
  void record(double rate, bool passed);

 private:
  double passes_ = 0;
  double fails_;
  int trials_ = 0;
};

// The times of `count` Poisson arrivals. They are scaled to end at count / rate, so that chance does not change the
// load.
std::vector<double> poisson_arrivals(int64_t count, double rate, Random random);

}  // namespace gradmark
