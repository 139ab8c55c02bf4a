#include "report/tables/verdicts.h"
#include <fmt/format.h>
#include <ranges>

#include "analysis/verdicts/acceptance.h"
#include "analysis/verdicts/score.h"
#include "report/sections/certificate.h"
#include "report/sections/common.h"

namespace gradmark {
namespace {

void add_tests(Document& document, const Acceptance& test, const std::string& group) {
  for (const AcceptanceCheck& check : test.checks) {
    TestCase one{.group = group, .name = full_name(check), .message = check.detail};
    if (check.passed != true) one.outcome = check.passed ? TestCase::Outcome::kFailed : TestCase::Outcome::kSkipped;
    if (!check.passed) one.message = fmt::format("{}: {}", verdict_word(check), check.detail);
    std::vector<std::string> details;
    if (check.figure) details.push_back("Figure: " + figure_text(*check.figure, check.unit) + ".");
    if (check.floor)
      details.push_back(
          fmt::format("Floor: {} ({}).", figure_text(check.floor->value, check.unit), check.floor->source));
    if (check.passed != true && !check.remedy.empty()) details.push_back("What to do: " + check.remedy + ".");
    one.details = join(details, " ");
    document.tests.push_back(std::move(one));
  }
}

void add_verdict_test(Document& document, const Acceptance& test, const std::string& group) {
  const auto unless_refused = test.unjudged() > 0 ? TestCase::Outcome::kSkipped : TestCase::Outcome::kPassed;
  document.tests.push_back(
      {group, "verdict", test.is_refused() ? TestCase::Outcome::kFailed : unless_refused, verdict_text(test)});
}

}  // namespace

void add_verdicts(Document& document, const std::vector<Result>& results) {
  Section section{"Verdict", "Each run of a suite is judged by itself."};
  const std::vector<Acceptance> tests = judge_acceptance(results);
  DataTable checks = checks_table({});
  checks.columns.insert(checks.columns.begin(), {{"started"}});
  checks.columns.push_back({"unit"});
  // The newest first.
  for (const Acceptance& test : tests | std::views::reverse) {
    std::string text = verdict_text(test);
    for (const AcceptanceCheck& check : test.checks) {
      if (check.passed == false) text += fmt::format(" The check of {} failed: {}.", check.what, check.detail);
    }
    document.findings.push_back(
        {"verdict", tests.size() > 1 ? fmt::format("The run that began at {}: {}", test.started, text) : text});
    const std::string group = tests.size() > 1 ? "acceptance " + test.started : "acceptance";
    add_verdict_test(document, test, group);
    add_tests(document, test, group);
    size_t index = 0;
    for (std::vector<Cell>& row : checks_table(test).rows) {
      row.insert(row.begin(), test.started);
      row.emplace_back(test.checks[index++].unit);
      checks.rows.push_back(std::move(row));
    }
  }

  const std::vector<SuiteScore> scores = scores_of(results);
  std::vector<std::string> texts = score_texts(scores);
  for (std::string& text : texts) text += ".";
  document.add_findings("score", texts);
  DataTable table{
      "scores",
      "Scores",
      {{"system"}, {"suite"}, {"score"}, {"cases", "valid cases"}, {"needed", "cases needed"}, {"started"}}};
  for (const SuiteScore& score : scores)
    table.rows.push_back({score.system, score.suite, figure_cell(score.value), count_cell(score.cases),
                          count_cell(score.needed), score.started});
  checks.is_in_terminal = table.is_in_terminal = true;
  // The certificate has the newest.
  checks.is_on_request = tests.size() == 1;
  DataTable outcomes = outcomes_table(results);
  outcomes.is_in_terminal = true;
  std::vector<std::string> faults;
  for (const std::vector<Cell>& row : outcomes.rows) {
    const bool failed = row[3].text == "FAILED";
    if (failed)
      faults.push_back(fmt::format("On {}, the check '{}' failed: {}.", row[0].text, row[2].text, row[4].text));
    document.tests.push_back({row[0].text, listed({row[1].text, row[2].text}, " "),
                              failed ? TestCase::Outcome::kFailed : TestCase::Outcome::kPassed, row[4].text});
  }
  document.add_findings("failed", faults);
  section.tables = {std::move(checks), std::move(table), std::move(outcomes)};
  if (!tests.empty()) add_certificate(document, tests.back());
  document.add(std::move(section));
  add_pair_maps(document, results);
  if (!tests.empty()) add_burn_in(document, tests.back());
}

}  // namespace gradmark
