#include "report/suite_verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/acceptance.h"
#include "analysis/score.h"
#include "base/units.h"
#include "report/table.h"

namespace gradmark {

std::string suite_verdict(const std::vector<Result>& results) {
  std::string text;
  for (const SuiteScore& score : scores_of(results)) {
    const std::string figure =
        score.value ? fmt::format("{} times the reference", format_figure(*score.value))
                    : fmt::format("withheld, as only {} of the {} cases have a figure for the suite's own work",
                                  score.cases, score.needed);
    text += "\n" + printable(fmt::format("Score in {}, on {}: {}", score.suite, score.system, figure)) + "\n";
  }
  const std::vector<AcceptanceCheck> verdicts = judge_acceptance(results);
  if (verdicts.empty()) return text;
  Table table{{"check", "verdict", ""}};
  for (const AcceptanceCheck& verdict : verdicts) {
    const char* word = verdict.passed == true ? "passed" : "FAILED";
    table.rows.push_back({verdict.what, verdict.passed ? word : "not judged", verdict.detail});
  }
  const auto count = [&](std::optional<bool> passed) {
    return std::ranges::count(verdicts, passed, &AcceptanceCheck::passed);
  };
  const std::string caveat =
      count(std::nullopt) > 0 ? fmt::format(", with {} not judged", format_count(count(std::nullopt), "check")) : "";
  return fmt::format("{}\n{}\n{}\n", text, to_text(table),
                     count(false) > 0 ? "Not accepted." : "Accepted" + caveat + ".");
}

}  // namespace gradmark
