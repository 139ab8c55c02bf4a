#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "report/sections/common.h"
#include "report/study/inventory.h"

// What went wrong, what it all ran on, and every result as it is.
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
    case Status::kInvalid: return "is invalid, and has no figure";
    case Status::kTimeout: return "ran out of time";
    case Status::kInterrupted: return "was interrupted";
    default: return "failed";
  }
}

std::optional<double> as_real(const std::optional<int64_t>& count) {
  return count ? std::optional(static_cast<double>(*count)) : std::nullopt;
}

}  // namespace

void add_problems(Document& document, const Study& study) {
  DataTable table{"problems", "Cases with no figure, and warnings", {{"system"}, {"case"}, {"status"}, {"message"}}};
  std::map<std::string, std::vector<std::string>> findings;
  std::set<std::string> said;
  int64_t warned = 0;
  for (const Run& run : study.runs()) {
    const Result& result = *run.result;
    const std::string case_text = describe(run.settings, study.telling_keys());
    for (const std::string& warning : result.warnings)
      table.rows.push_back({run.system, case_text, "warning", warning});
    if (result.throughput) {
      warned += result.warnings.empty() ? 0 : 1;
      continue;
    }
    const std::string reason = result.reasons.empty() ? "no reason was recorded" : join(result.reasons, ". ");
    table.rows.push_back({run.system, case_text, name_of(result.status), reason});
    std::string text = fmt::format("{} on {} {}: {}.", case_text, run.system, what_befell(result.status), reason);
    if (said.insert(text).second) findings[finding_kind(result.status)].push_back(std::move(text));
  }
  for (const auto& [kind, texts] : findings) document.add_findings(kind, texts);
  if (warned > 0) {
    document.findings.push_back(
        {"warning", fmt::format("{} of {} came with a warning; read those before you quote a figure.",
                                format_count(warned), format_count(std::ssize(study.runs()), "result"))});
  }
  Section section{"Problems", "A case that is not valid is in no chart, ranking or cost."};
  section.tables.push_back(std::move(table));
  document.add(std::move(section));
}

void add_systems(Document& document, const Study& study) {
  std::vector<const Run*> runs;
  for (const Run& run : study.runs()) runs.push_back(&run);
  DataTable table{"systems", "Hardware and software", {{"system"}, {"item"}, {"value"}}};
  for (const std::vector<const Run*>& own : group_by(runs, &Run::system)) {
    std::vector<std::string> items;
    std::map<std::string, std::set<std::string>> values;
    for (const Run* run : own) {
      for (const auto& [item, value] : inventory_of(*run->result)) {
        if (!values.contains(item)) items.push_back(item);
        values[item].insert(value);
      }
      for (const RankFacts& rank : run->result->ranks) values["host"].insert(rank.host);
    }
    for (const std::string& item : items) {
      if (const std::string text = listed({values[item].begin(), values[item].end()}, "; "); !text.empty())
        table.rows.push_back({own[0]->system, item, text});
    }
  }
  Section section{"Systems", "As rank 0's worker saw them."};
  section.tables.push_back(std::move(table));
  document.add(std::move(section));
}

void add_results(Document& document, const Study& study, const std::string& currency) {
  // The same columns whatever the results are, so that programs can count on them.
  const Keys keys = all_setting_keys();
  DataTable table{
      "results",
      "Every result",
      {{"system"}, {"status"}, {"origin"}, {"throughput"}, {"unit"}, {"low", "95% low"}, {"high", "95% high"}}};
  for (const std::string& key : keys) table.columns.push_back({key});
  table.columns.insert(table.columns.end(), {{"batch_rule"},
                                             {"repeat"},
                                             {"p50_ms", "p50 (ms)"},
                                             {"p99_ms", "p99 (ms)"},
                                             {"peak_bytes", "memory (bytes)"},
                                             {"watts"},
                                             {"bottleneck"},
                                             {"per_hour", "cost an hour"},
                                             {"per_million_samples", "cost a million"},
                                             {"currency"},
                                             {"basis"},
                                             {"reasons"},
                                             {"label"},
                                             {"host"},
                                             {"started"},
                                             {"command"}});
  DataTable commands{"commands", "The command behind each figure", {{"system"}, {"throughput"}, {"unit"}, {"command"}}};
  for (const Run& run : study.runs()) {
    const Result& result = *run.result;
    const auto& rate = result.throughput;
    std::vector<Cell> row{run.system,
                          name_of(result.status),
                          name_of(result.origin),
                          rate ? figure_cell(rate->value) : Cell(),
                          rate ? rate->unit : "",
                          rate ? figure_cell(rate->low) : Cell(),
                          rate ? figure_cell(rate->high) : Cell()};
    for (const std::string& key : keys) {
      const std::string value = setting(run.settings, key);
      row.emplace_back(value, parse_number<int>(value));
    }
    row.insert(
        row.end(),
        {name_of(result.settings.batch_rule), count_cell(result.settings.repeat), figure_cell(result.latency_ms.p50),
         figure_cell(result.latency_ms.p99), figure_cell(as_real(result.memory.peak_bytes)),
         figure_cell(result.telemetry.watts), result.bottleneck.kind ? name_of(*result.bottleneck.kind) : "",
         money_cell(result.cost.per_hour, currency), money_cell(result.cost.per_million_samples, currency),
         result.cost.per_hour ? currency : "", result.cost.basis.value_or(""), join(result.reasons, ". "),
         result.settings.label.value_or(""), result.machine.host, result.started, run.command});
    table.rows.push_back(std::move(row));
  }
  for (const Figure* figure : study.figures()) {
    if (!figure->command.empty())
      commands.rows.push_back({figure->system, figure_cell(figure->rate.value), figure->unit, figure->command});
  }
  table.is_for_screens = true;
  Section section{"Reproducing", "What was left to `auto` is pinned to what the machine chose."};
  section.tables.push_back(std::move(commands));
  section.tables.push_back(std::move(table));
  document.add(std::move(section));
}

}  // namespace gradmark
