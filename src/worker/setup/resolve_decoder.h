#pragma once

#include "worker/setup/resolved_case.h"

namespace gradmark {

// Settles --decoder, once the batch is known. Throws Unsupported if the GPU is asked for and cannot decode.
void resolve_decoder(ResolvedCase& resolved, SupervisorChannel& channel);

}  // namespace gradmark
