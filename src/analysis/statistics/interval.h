#pragma once

#include <optional>
#include <span>

#include "results/result.h"

namespace gradmark {

// The 95% CI of the steps' throughput is from value / (1 + margin) to value * (1 + margin). One step has none.
//
// Neighbouring steps are alike, so they are first merged into at most ten runs; the error comes from the scatter of
// those, and is widened by whatever correlation is left between them.
std::optional<double> throughput_margin(std::span<const Step> steps);

}  // namespace gradmark
