#pragma once

#include "results/result.h"

namespace gradmark {

// For our own server of a language model: fills in its share of the memory's bandwidth, and what held it back.
void conclude_batching(Result& result);

}  // namespace gradmark
