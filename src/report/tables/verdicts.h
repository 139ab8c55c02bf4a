#pragma once

#include "analysis/verdicts/acceptance.h"
#include "analysis/verdicts/score.h"
#include "report/document/document.h"

namespace gradmark {

// "Accepted.", or "Not accepted."
std::string verdict_text(const Acceptance& test);
// "passed", "FAILED", "not judged" or "does not apply".
const char* verdict_word(const AcceptanceCheck& check);
// "links: all-reduce".
std::string full_name(const AcceptanceCheck& check);
DataTable checks_table(const Acceptance& test);
// For each check that failed or was not judged.
DataTable remedies_table(const Acceptance& test);
// The slowest first.
DataTable burn_in_table(const Acceptance& test);
// Of `doctor` and `selftest`, when they ran by themselves.
DataTable outcomes_table(const std::vector<Result>& results);
// One sentence for each.
std::vector<std::string> score_texts(const std::vector<SuiteScore>& scores);

}  // namespace gradmark
