#include "results/step_log.h"

#include <algorithm>

namespace gradmark {
namespace {

constexpr size_t kMostEntries = 10'000;

void absorb(Step& into, const Step& step) {
  if (into.count == 0) {
    into = step;
    return;
  }
  into.count += step.count;
  if (into.loss && step.loss) {
    *into.loss += (*step.loss - *into.loss) * static_cast<double>(step.count) / static_cast<double>(into.count);
  }
  into.seconds += step.seconds;
  into.input_wait += step.input_wait;
  into.samples += step.samples;
}

}  // namespace

void StepLog::add(const Step& step) {
  absorb(total_, step);
  seconds_.add(step.seconds);
  if (!steps_.empty() && steps_.back().count < bucket_size_) return absorb(steps_.back(), step);
  if (steps_.size() == kMostEntries) {
    for (size_t i = 0; i < kMostEntries / 2; ++i) {
      Step pair = steps_[2 * i];
      absorb(pair, steps_[2 * i + 1]);
      steps_[i] = pair;
    }
    steps_.resize(kMostEntries / 2);
    bucket_size_ *= 2;
  }
  steps_.push_back(step);
}

Latencies StepLog::latencies() const { return latencies_of(seconds_); }

void record_steps(const StepLog& log, Measurements& measured) {
  const Step& total = log.total();
  measured.steps = log.steps();
  measured.window.steps = total.count;
  measured.latency_ms = log.latencies();
  RankFacts& rank = measured.ranks[0];
  rank.steps = total.count;
  rank.samples = total.samples;
  rank.seconds = total.seconds;
  rank.samples_per_second = total.seconds > 0 ? static_cast<double>(total.samples) / total.seconds : 0;
}

std::vector<UtilizationSpan> utilization_over_time(const StepLog& log) {
  constexpr size_t kMostSpans = 40;
  const std::vector<Step>& steps = log.steps();
  const size_t stride = (steps.size() + kMostSpans - 1) / kMostSpans;
  std::vector<UtilizationSpan> spans;
  for (size_t first = 0; first < steps.size(); first += stride) {
    Step sum{.count = 0};
    for (size_t i = first; i < std::min(steps.size(), first + stride); ++i) absorb(sum, steps[i]);
    if (sum.seconds > 0) spans.push_back({sum.at, sum.seconds, std::max(0.0, 1 - sum.input_wait / sum.seconds)});
  }
  return spans;
}

Latencies latencies_of(const Percentiles& percentiles) {
  return {percentiles.milliseconds_at(0.5), percentiles.milliseconds_at(0.9), percentiles.milliseconds_at(0.95),
          percentiles.milliseconds_at(0.99)};
}

}  // namespace gradmark
