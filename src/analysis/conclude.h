#pragma once

#include "results/result.h"

namespace gradmark {

// Judges a case that ran to its end: valid or invalid, and if valid its figures, warnings and bottleneck.
void conclude(Result& result);

}  // namespace gradmark
