#include "report/sections/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text/units.h"
#include "base/version.h"
#include "report/sections/checkpoints.h"
#include "report/sections/common.h"
#include "report/sections/costs.h"
#include "report/sections/serving.h"

namespace gradmark {
namespace {

std::string overview_of(const Study& study, const std::vector<Result>& results) {
  std::set<std::string> systems;
  std::set<std::string> days;
  for (const Run& run : study.runs()) systems.insert(run.system);
  for (const Result& result : results) {
    if (study.runs().empty()) systems.insert(owner_of(result));
    if (!result.started.empty()) days.insert(result.started.substr(0, 10));
  }
  std::string when = days.empty() ? "" : ", " + *days.begin();
  if (days.size() > 1) when += " to " + *days.rbegin();
  return fmt::format("{} from {}{}. Made by gradmark {}.", format_count(std::ssize(results), "result"),
                     format_count(std::ssize(systems), "system"), when, version());
}

}  // namespace

Document build_report(const std::vector<Result>& results, const ReportRequest& request) {
  const ModelNames models({&results});
  Study study(results, models);
  study.drop_burn_in_figures();
  Document document{"gradmark report", overview_of(study, results)};
  add_verdicts(document, results);
  if (!document.sections.empty() && document.sections[0].verdict) document.title = "Acceptance certificate";
  document.title = request.front.title.value_or(document.title);
  document.author = request.front.author;
  document.notes = request.front.notes;
  add_serving(document, study, request.prices, request.question, request.limits);
  add_throughput(document, study);
  add_costs(document, study, request.prices, request.question);
  add_checkpoints(document, study, request.prices, request.question);
  for (const auto add : {add_history, add_variants, add_scaling, add_caches, add_tenants, add_emulation,
                         add_utilization, add_batches, add_step_time, add_measurements, add_timelines})
    add(document, study);
  if (request.published) add_published(document, study);
  add_problems(document, study);
  add_doubts(document, models, study.figures());
  add_case_tests(document, study);
  if (request.with_gauges) add_gauges(document, study);
  add_systems(document, study);
  add_results(document, study, request.prices.currency, request.every_metric);
  for (const Diagnostic& problem : request.skipped)
    document.findings.push_back({"skipped", fmt::format("Skipped {}.", problem)});

  // The first is the answer to what the results ask: the more particular a kind, the surer that it was the question.
  const std::vector<std::string> first{
      "verdict", "score",       "decision",   "change",      "serving",     "sizing",  "interval",   "utilization",
      "storage", "checkpoints", "cheapest",   "fastest",     "buy or rent", "tenants", "scaling",    "history",
      "cost",    "throughput",  "bottleneck", "did not fit", "invalid",     "failed",  "unsupported"};
  std::ranges::stable_sort(document.findings, {}, [&](const Finding& finding) {
    return std::tuple(std::ranges::find(first, finding.kind), finding.kind == "skipped", finding.kind == "warning");
  });
  return document;
}

}  // namespace gradmark
