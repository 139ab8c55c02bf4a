#pragma once

#include "options/arguments.h"
#include "options/suites/suite_file.h"

namespace gradmark {

// A suite's cases, with their repeats interleaved. `arguments` gives --only, and options that override the suite's
// wherever they apply. Throws InputError.
std::vector<PlannedCase> plan_suite(const Suite& suite, const Arguments& arguments);

// Whether one of the patterns of --only matches the name.
bool is_chosen_by(const std::string& only, const std::string& name);

}  // namespace gradmark
