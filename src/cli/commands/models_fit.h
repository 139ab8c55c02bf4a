#pragma once

#include "options/arguments.h"

namespace gradmark {

// Those that describe the work for `models --fit`.
std::vector<Option> fit_options();

// For the models that are named, or else all. Returns the exit code.
int list_what_fits(const std::string& profile, const Arguments& arguments);

}  // namespace gradmark
