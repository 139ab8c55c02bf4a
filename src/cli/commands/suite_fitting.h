#pragma once

#include "cli/running/node_options.h"

namespace gradmark {

// For a suite that is `fitted`. Where the ranks are left open, training gets one for each GPU.
void give_each_gpu_a_rank(std::vector<PlannedCase>& cases, const Launch& launch);

// Leaves out, with a note, the cases that by their estimate would not fit on this node's devices. `ranks` is for those
// that leave it open. Throws InputError if none is left.
void keep_what_fits(std::vector<PlannedCase>& cases, int ranks, int nodes);

}  // namespace gradmark
