#pragma once

#include "models/model.h"
#include "worker/settle.h"

namespace gradmark {

// Chooses the batch, the same on every rank, and estimates its memory.
// Throws DoesNotFit.
void settle_batch(const Placement& placement, Uplink& uplink, Settled& settled, Result& result);

}  // namespace gradmark
