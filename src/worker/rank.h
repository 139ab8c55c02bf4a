#pragma once

#include "results/result.h"
#include "worker/uplink.h"

namespace gradmark {

// Runs one rank of one case, and sends its result. If it throws, `result` holds as much as was settled.
void run_rank(const Assignment& assignment, Uplink& uplink, Result& result);

}  // namespace gradmark
