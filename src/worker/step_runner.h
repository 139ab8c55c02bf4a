#pragma once

#include <deque>

#include "data/batch.h"
#include "engines/engine.h"
#include "results/result.h"
#include "worker/emulator.h"
#include "worker/scoring.h"

namespace gradmark {

Inputs inputs_of(const Batch& batch);

// Keeps a workload's queue of steps, and looks at each as it finishes. A fault becomes a reason in the result.
class StepRunner {
 public:
  struct Finished {
    // With its samples, loss and the host's wait for input.
    Step step;
    std::optional<DeviceTiming> device;
  };

  // `workload` is null if the compute is emulated, or there is none.
  StepRunner(Workload* workload, Result& result);

  // Steps from here on are timed ones. No step may be unfinished.
  void open_window(bool scored);
  void close_window();

  void start(const Batch& batch, double input_wait = 0);
  Finished finish();
  int unfinished() const { return static_cast<int>(started_.size()); }
  bool is_full() const { return unfinished() >= (workload_ != nullptr ? workload_->depth() : 1); }

  const std::optional<Emulator>& emulator() const { return emulator_; }

 private:
  struct Started {
    Step step;
    // Only if they are scored.
    std::vector<int64_t> labels;
  };

  void examine(const StepOutcome& outcome);

  Workload* workload_;
  Result* result_;
  std::optional<Emulator> emulator_;
  std::deque<Started> started_;
  bool in_window_ = false;
  bool scored_ = false;
  const char* kind_ = "warm-up step";
  int64_t finished_ = 0;
  Score score_;
};

}  // namespace gradmark
