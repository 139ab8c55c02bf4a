#pragma once

#include <string>

#include "options/case.h"

namespace gradmark {

// For --emulate: a number of images a second, or the name of an accelerator in MLPerf Storage, which also gives the
// batch unless the case has one. Throws InputError.
void parse_emulated(Case& settings, const std::string& option, const std::string& value);

}  // namespace gradmark
