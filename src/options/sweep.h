#pragma once

#include <array>
#include <string>
#include <vector>

#include "options/arguments.h"
#include "options/case.h"

// From a command line to cases.
namespace gradmark {

// How many options were given that each set how long a case is timed for.
int64_t lengths_given(const Arguments& arguments);

// An option's values. A path is one value, even if it has a comma in it.
std::vector<std::string> values_in(const std::string& text, bool is_list);

// Throws InputError if that is too many cases.
void check_count(size_t count);

// The options that plan_cases() reads for a mode.
std::vector<Option> planning_options(Mode mode);
// Those of `train` and `infer` together.
std::vector<Option> model_options();
// Those of every command that a suite's case can be.
std::vector<Option> suite_case_options();

// Every combination of the lists, once for each repeat. It looks at no file's content. Throws InputError.
std::vector<PlannedCase> plan_cases(Mode mode, const Arguments& arguments);

// The command line in a form that is the same wherever the same cases are meant.
std::string plan_text(Mode mode, const Arguments& arguments);

// What concerns only several ranks is dropped for one, and filled in for more.
void resolve_exchange(Case& settings);

}  // namespace gradmark
