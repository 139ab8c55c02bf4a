#pragma once

#include <vector>

#include "results/result.h"

namespace gradmark {

// One result for the whole job from those of its ranks, in order. Totals are summed over the ranks, in a window that
// ends with the slowest; steps, latencies and the machine are rank 0's.
Result merge_ranks(const std::vector<Result>& ranks);

}  // namespace gradmark
