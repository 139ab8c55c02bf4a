#pragma once

#include <vector>

#include "cli/command.h"
#include "results/case.h"
#include "run/rendezvous.h"

namespace gradmark {

// The options that say how nodes find each other.
std::vector<Option> job_options();

// This node's part in its job, from the options and the launcher's variables. `cases` are those that all nodes run.
// `tf_config` is as in LaunchFlags. Throws InputError.
JobSetup job_setup(const Arguments& arguments, const std::vector<PlannedCase>& cases,
                   const std::optional<std::string>& tf_config = std::nullopt);

}  // namespace gradmark
