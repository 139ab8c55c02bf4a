#pragma once

#include "analysis/cost/economics.h"
#include "results/result.h"

namespace gradmark {

// What `report` is told of interruptions. Times are in hours.
struct StatedInterruptions {
  double per_hour = 0;
  std::optional<double> checkpoint_hours, restart_hours;
  std::optional<int> machines;
};

// With the times that this result measured, in place of those that are not stated. Nothing if it wrote no checkpoint.
std::optional<Interruptions> interruptions_for(const StatedInterruptions& stated, const Result& result);

// Of the job that its checkpoints are of. Where there was no GPU, each rank stands for one, and a machine has eight.
int machines_in_job(const Result& result);

}  // namespace gradmark
