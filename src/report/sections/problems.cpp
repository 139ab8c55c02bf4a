#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/text/units.h"
#include "report/sections/common.h"
#include "report/tables/summary.h"

namespace gradmark {
namespace {

const char* finding_kind(Status status) {
  if (status == Status::kDoesNotFit) return "did not fit";
  if (status == Status::kUnsupported) return "unsupported";
  return status == Status::kInvalid ? "invalid" : "failed";
}

const char* what_befell(Status status) {
  switch (status) {
    case Status::kDoesNotFit: return "did not fit";
    case Status::kUnsupported: return "is not supported";
    case Status::kInvalid: return "is invalid";
    case Status::kTimeout: return "ran out of time";
    case Status::kInterrupted: return "was interrupted";
    default: return "failed";
  }
}

}  // namespace

Finding warned_finding(int64_t warned, int64_t results) {
  return {"warning", fmt::format("{} of {} came with a warning; read those before you quote a number.",
                                 format_count(warned), format_count(results, "result"))};
}

void add_problems(Document& document, const Study& study) {
  DataTable table{"problems", "Failed cases and warnings", {{"system"}, {"case"}, {"status"}, {"message"}}};
  std::map<std::string, std::vector<std::string>> findings;
  std::set<std::string> said;
  int64_t warned = 0;
  for (const Run& run : study.runs()) {
    const Result& result = *run.result;
    const std::string case_text = describe(run.settings, study.distinguishing_keys());
    for (const Diagnostic& warning : result.warnings)
      table.rows.push_back({run.system, case_text, "warning", warning.text()});
    for (const Diagnostic& error : result.errors) {
      table.rows.push_back({run.system, case_text, "error", error.text()});
      findings["failed"].push_back(fmt::format("{} had an error: {}.", study.subject(run), error));
    }
    if (result.throughput) {
      warned += result.warnings.empty() ? 0 : 1;
      continue;
    }
    const std::string reason =
        result.reasons.empty() ? "no reason was recorded" : fmt::format("{}", fmt::join(result.reasons, ". "));
    table.rows.push_back({run.system, case_text, name_of(result.status), reason});
    std::string text = fmt::format("{} {}: {}.", study.subject(run), what_befell(result.status), reason);
    if (said.insert(text).second) findings[finding_kind(result.status)].push_back(std::move(text));
  }
  for (const auto& [kind, texts] : findings) document.add_findings(kind, texts);
  if (warned > 0) document.findings.push_back(warned_finding(warned, std::ssize(study.runs())));
  Section section{"Problems", "A case that is not valid is in no chart, ranking or cost."};
  section.tables.push_back(std::move(table));
  document.add(std::move(section));
}

void add_case_tests(Document& document, const Study& study) {
  std::map<std::string, int> uses;
  for (const Run& run : study.runs()) {
    const Result& result = *run.result;
    if (is_of_burn_in(result)) continue;
    std::string name = describe(run.settings, study.distinguishing_keys());
    if (result.suite) name = fmt::format("{} ({})", result.suite->title, name);
    if (const int use = ++uses[run.system + "\n" + name]; use > 1) name += fmt::format(" #{}", use);
    TestCase test{.group = run.system,
                  .name = name,
                  .message = figure_of(result),
                  .details = run.command,
                  .seconds = result.seconds};
    const std::vector<Diagnostic>& faults = result.reasons.empty() ? result.errors : result.reasons;
    if (!faults.empty()) test.message += fmt::format(": {}", fmt::join(faults, ". "));
    if (result.status == Status::kDoesNotFit || result.status == Status::kUnsupported) {
      test.outcome = TestCase::Outcome::kSkipped;
    } else if (!result.throughput || !faults.empty()) {
      test.outcome = TestCase::Outcome::kFailed;
    }
    document.tests.push_back(std::move(test));
  }
}

void add_doubts(Document& document, const ModelNames& models, const Figures& figures) {
  document.add_findings("warning", models.doubts());
  const auto lacks_precision = [](const Figure* figure) {
    return figure->result->origin == Origin::kImported && !figure->result->settings.precision;
  };
  int64_t runs = 0;
  for (const Figure* figure : figures) runs += lacks_precision(figure) ? std::ssize(figure->runs) : 0;
  if (runs < 2) return;
  document.findings.push_back(
      {"warning", fmt::format("The logs of {} do not say their precision; give only logs of one precision together.",
                              format_count(runs, "run"))});
}

}  // namespace gradmark
