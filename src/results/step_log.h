#pragma once

#include <vector>

#include "base/math/percentiles.h"
#include "results/result.h"

namespace gradmark {

// Keeps every step up to 10,000, and from there at most as many buckets of equal numbers of steps.
class StepLog {
 public:
  void add(const Step& step);

  const std::vector<Step>& steps() const { return steps_; }
  // All steps as one.
  const Step& total() const { return total_; }
  Latencies latencies() const;

 private:
  std::vector<Step> steps_;
  int64_t bucket_size_ = 1;
  Step total_{.count = 0};
  Percentiles seconds_;
};

// Makes them the window, and the first rank's.
void record_steps(const StepLog& log, Measurements& measured);

// In a few dozen spans of equally many steps.
std::vector<UtilizationSpan> utilization_over_time(const StepLog& log);

Latencies latencies_of(const Percentiles& percentiles);

}  // namespace gradmark
