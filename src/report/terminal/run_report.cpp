#include "report/terminal/run_report.h"
#include <fmt/format.h>
#include "analysis/identity/runs.h"
#include "analysis/verdicts/acceptance.h"
#include "report/document/document.h"
#include "report/document/formats.h"
#include "report/tables/details.h"
#include "report/tables/storage.h"
#include "report/tables/summary.h"
#include "report/tables/verdicts.h"
#include "report/terminal/sweep_table.h"
#include "report/terminal/tenants.h"

namespace gradmark {
namespace {

std::string run_heading(const std::string& started) { return "The run that began at " + started + ":"; }

void add_details(Section& section, const Result& result) {
  std::ranges::move(detail_tables(result), std::back_inserter(section.tables));
  if (!result.projection) return;
  for (const std::string& assumption : result.projection->assumptions) section.remarks.push_back("- " + assumption);
}

Section summary_section(const Result& result) {
  Section section{.title = title_of(result.settings), .tables = {{.is_list = true}}};
  const SummaryLines lines =
      result.throughput ? summary_lines(result) : SummaryLines{{"no result", name_of(result.status)}};
  for (const auto& [label, text] : lines) section.tables[0].rows.push_back({label, text});
  if (!result.throughput) return section;
  if (DataTable ranks = ranks_table(result); !ranks.rows.empty()) section.tables.push_back(std::move(ranks));
  add_details(section, result);
  return section;
}

void add_sweep(Document& document, const std::vector<Result>& results) {
  if (results.empty()) return;
  document.sections.push_back(results.size() == 1 ? summary_section(results[0]) : sweep_section(results));
  for (size_t i = 0; results.size() > 1 && i < results.size(); ++i) {
    Section details{.title = fmt::format("  case {}:", i + 1)};
    add_details(details, results[i]);
    if (!details.tables.empty()) document.sections.push_back(std::move(details));
  }
  std::vector<const Result*> all;
  all.reserve(results.size());
  for (const Result& result : results) all.push_back(&result);
  for (const Sizing& sizing : sizings_in(all)) document.sections.push_back({.text = "Sizing: " + sizing.text + "."});
}

DataTable slowest_of(DataTable burn_in) {
  constexpr int kShownOfAModel = 16;
  std::map<std::string, int> counts;
  if (std::erase_if(burn_in.rows,
                    [&](const std::vector<Cell>& row) { return ++counts[row[0].text] > kShownOfAModel; }) > 0)
    burn_in.note = "These are the slowest; `gradmark report --table burn-in` has all.";
  return burn_in;
}

void add_suite_verdicts(Document& document, const std::vector<Result>& results) {
  for (const std::string& text : score_texts(scores_of(results))) document.sections.push_back({.text = text});
  const std::vector<Acceptance> tests = judge_acceptance(results);
  for (const Acceptance& test : tests) {
    Section section{.title = tests.size() > 1 ? run_heading(test.started) : "", .text = verdict_text(test)};
    if (!test.hosts.empty()) section.tables.push_back(slowest_of(burn_in_table(test)));
    std::erase_if(section.tables, [](const DataTable& table) { return table.rows.empty(); });
    // The floors' sources are in the report.
    DataTable& checks = section.tables.emplace_back(checks_table(test));
    checks.columns.pop_back();
    for (const std::vector<Cell>& row : remedies_table(test).rows)
      section.remarks.push_back(fmt::format("For {}: {}.", row[0].text, row[1].text));
    document.sections.push_back(std::move(section));
  }
}

bool has_checks(const Result& result) { return result.is_check() || (result.suite && !result.suite->checks.empty()); }

bool has_tenants(const RunOfResults& run, const std::vector<Result>& results) {
  return std::ranges::any_of(run.members, [&](size_t i) { return results[i].settings.phase == SharePhase::kAlone; });
}

}  // namespace

std::vector<std::string> names_in_text_report(const std::vector<Result>& results) {
  std::vector<bool> is_tenant(results.size());
  for (const RunOfResults& run : runs_among(results)) {
    if (!has_tenants(run, results)) continue;
    for (const size_t i : run.members) is_tenant[i] = true;
  }
  std::vector<std::string> names;
  names.reserve(results.size());
  for (size_t i = 0, row = 0; i < results.size(); ++i)
    names.push_back(is_tenant[i] || has_checks(results[i]) ? title_of(results[i].settings)
                                                           : fmt::format("case {}", ++row));
  return names;
}

std::string text_report(const std::vector<Result>& results) {
  if (std::ranges::any_of(results, has_checks)) {
    std::vector<Result> tested;
    std::vector<Result> rest;
    for (const Result& result : results) (has_checks(result) ? tested : rest).push_back(result);
    Document document;
    document.add({.tables = {outcomes_table(tested)}});
    add_suite_verdicts(document, tested);
    return (rest.empty() ? "" : text_report(rest) + "\n") + render_terminal(document);
  }
  // Each run of tenants makes a table of its own, which starts from their results alone.
  std::vector<std::pair<std::string, std::vector<Result>>> shared_runs;
  std::vector<bool> is_tenant(results.size());
  for (const RunOfResults& run : runs_among(results)) {
    if (!has_tenants(run, results)) continue;
    auto& tenants = shared_runs.emplace_back(run.started, std::vector<Result>()).second;
    for (const size_t i : run.members) {
      tenants.push_back(results[i]);
      is_tenant[i] = true;
    }
    std::ranges::stable_sort(tenants, {}, [](const Result& one) {
      return std::tuple(one.settings.repeat, one.settings.phase, one.settings.tenant);
    });
  }
  std::vector<Result> others;
  for (size_t i = 0; !shared_runs.empty() && i < results.size(); ++i) {
    if (!is_tenant[i]) others.push_back(results[i]);
  }
  Document document;
  add_sweep(document, shared_runs.empty() ? results : others);
  add_suite_verdicts(document, shared_runs.empty() ? results : others);
  for (const auto& [started, tenants] : shared_runs) {
    if (shared_runs.size() > 1) document.sections.push_back({.title = run_heading(started)});
    add_tenant_rounds(document, tenants);
    add_suite_verdicts(document, tenants);
  }
  return render_terminal(document);
}

std::string suite_verdict(const std::vector<Result>& results) {
  Document document;
  add_suite_verdicts(document, results);
  return render_terminal(document);
}

}  // namespace gradmark
