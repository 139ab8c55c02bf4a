#pragma once

#include "results/result.h"

namespace gradmark {

// Works out the rates of a valid result's checkpoints, and takes their stalls out of its time spent computing.
void conclude_checkpoints(Result& result);

// If checkpoints cost training more than a tenth of its throughput.
std::optional<Bottleneck> checkpoint_bottleneck(const Result& result);

}  // namespace gradmark
