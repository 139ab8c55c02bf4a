#pragma once

#include <string>
#include <vector>

#include "results/result.h"

namespace gradmark {

// The score, or the checks of an acceptance test. Empty for results that have neither.
std::string suite_verdict(const std::vector<Result>& results);

}  // namespace gradmark
