#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/acceptance/check.h"

namespace gradmark {

// One run of a suite that has limits, checks or floors.
struct Acceptance {
  std::string started;
  std::vector<AcceptanceCheck> checks;
  // They point into what was judged.
  std::vector<const Result*> results;
  std::vector<HostInventory> hosts;

  // By any check that failed.
  bool is_refused() const;
  // Otherwise it is accepted only if none is unjudged.
  int64_t unjudged() const;
};

// Each run by itself, oldest first.
std::vector<Acceptance> judge_acceptance(const std::vector<Result>& results);

// The rate of the last sixth of the steps over that of the first, less 1. Empty for a run that is too short to tell.
std::optional<double> drift_of(const Result& run);

}  // namespace gradmark
