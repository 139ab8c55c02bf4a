#pragma once

#include "results/result.h"

namespace gradmark {

// What a run prints at its end: one result as a summary, several as a table, and then any score or verdict.
std::string text_report(const std::vector<Result>& results);
// How that refers to each result: "case 2" for a row of its table, and otherwise by its title.
std::vector<std::string> names_in_text_report(const std::vector<Result>& results);
// Only the last. Empty for results that have neither.
std::string suite_verdict(const std::vector<Result>& results);

}  // namespace gradmark
