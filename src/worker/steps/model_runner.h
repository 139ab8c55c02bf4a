#pragma once

#include <deque>

#include "base/math/percentiles.h"
#include "results/result.h"
#include "worker/steps/step_batch.h"
#include "worker/steps/step_runner.h"
#include "worker/steps/top_k.h"

namespace gradmark {

// Keeps a workload's queue of steps, and looks at each as it finishes.
class ModelRunner final : public StepRunner {
 public:
  // With `has_labels`, the batches' labels are true ones.
  ModelRunner(Workload& workload, const Case& settings, bool has_labels);

  void open_window() override;
  void close_window() override;
  void start(const StepBatch& batch, double input_wait) override;
  Finished finish() override;
  int depth() const override { return depth_; }
  bool has_fault() const override { return fault_.has_value(); }
  void report(Measurements& measured) override;

 private:
  struct Started {
    Step step;
    // Only if they are scored.
    std::vector<int64_t> labels;
  };

  struct TokenTimes {
    Percentiles percentiles;
    double seconds = 0;
  };

  void examine(const StepOutcome& outcome);
  void time_tokens(const std::vector<double>& seconds);

  Workload* workload_;
  const Case* settings_;
  bool scores_;
  int depth_ = 1;

  std::deque<Started> started_;
  bool in_window_ = false;

  const char* kind_ = "warm-up step";
  int64_t finished_ = 0;
  std::optional<Diagnostic> fault_;
  std::optional<double> first_step_seconds_;
  LossScaling loss_scaling_;
  // At the two ends of the window.
  ExpertLoad experts_before_, experts_;
  TopKCounter score_;
  TokenTimes first_tokens_, later_tokens_;
};

}  // namespace gradmark
