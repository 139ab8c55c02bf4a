#pragma once

#include "data/checkpoints/index.h"
#include "worker/setup/resolved_case.h"

// How a workload's state is named and described in a checkpoint.
namespace gradmark {

// How many batches a rank has taken, of each kind.
struct FeedPosition {
  int64_t synthetic = 0;
  int64_t real = 0;
};

struct TrainingPosition {
  // Warm-up included.
  int64_t steps = 0;
  FeedPosition batches;
  StepCounts counts;
};

// "weights/NAME", or "optimizer.0/NAME".
StoredPiece stored_form(const StatePiece& piece, const Graph& graph);
// Of the tensor that holds StepCounts::generator.
std::string generator_name(int rank);

// The index's `training`. It leaves out the generator.
Json training_json(const ResolvedCase& resolved, const TrainingPosition& position);

// The place in the data is converted to this case's batch and ranks. A note says which of its settings differ, so that
// its losses will. Throws InputError if it is of another model or optimiser, or was not written by training.
TrainingPosition position_in(const Json& training, const ResolvedCase& resolved, Remarks& remarks);

}  // namespace gradmark
