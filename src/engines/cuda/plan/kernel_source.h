#pragma once

#include "engines/cuda/plan/plan.h"

namespace gradmark::cuda {

// The kernel's file, with its headers and an entry point that passes it all that is fixed as literals.
KernelSource source_of(const KernelSpec& spec);

}  // namespace gradmark::cuda
