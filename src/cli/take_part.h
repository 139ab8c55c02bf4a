#pragma once

#include <functional>

#include "cli/command.h"
#include "run/sweep.h"

namespace gradmark {

// --out, --json, and the options that say how nodes find each other.
std::vector<Option> running_options();

// This node's part in a job, from checking the inputs of its `cases` to the exit code. Node 0 calls `lead` once all
// nodes have joined, and shows and saves what that gives.
int take_part(const Arguments& arguments, const JobSetup& setup, const std::vector<PlannedCase>& cases,
              const std::function<SweepOutcome(Leader&, SweepObserver&)>& lead);

}  // namespace gradmark
