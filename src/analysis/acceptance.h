#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/result.h"

namespace gradmark {

struct AcceptanceCheck {
  std::string what;
  // Empty if the run cannot tell.
  std::optional<bool> passed;
  std::string detail;
};

// For the results of a suite that has limits; none for others.
std::vector<AcceptanceCheck> judge_acceptance(const std::vector<Result>& results);

}  // namespace gradmark
