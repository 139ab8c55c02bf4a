#pragma once

#include "worker/checkpoints/saver.h"
#include "worker/steps/accuracy_target.h"
#include "worker/steps/input_feed.h"
#include "worker/steps/step_runner.h"

namespace gradmark {

// What only some training runs have.
struct LoopExtras {
  AccuracyTarget* goal = nullptr;
  CheckpointSaver* saver = nullptr;
  // Before a checkpoint was restored.
  int64_t earlier_steps = 0;
};

// The warm-up and the timed window. A step that shows a fault ends it with a reason. `goal` is for --until-accuracy.
Measurements run_steps(const ResolvedCase& resolved, RankResources& rank, InputFeed& feed, StepRunner& runner,
                       const LoopExtras& extras = {});

}  // namespace gradmark
