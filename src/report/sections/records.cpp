#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/sections/common.h"
#include "report/tables/cells.h"
#include "results/metrics.h"

// Every result as it is, and the command behind each figure.
namespace gradmark {
namespace {

std::optional<double> as_real(const std::optional<int64_t>& count) {
  return count ? std::optional(static_cast<double>(*count)) : std::nullopt;
}

}  // namespace

void add_results(Document& document, const Study& study, const std::string& currency, bool every_metric) {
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
                                             {"per_hour", "price/h"},
                                             {"per_million_samples", "cost/1M"},
                                             {"currency"},
                                             {"basis"},
                                             {"reasons"},
                                             {"label"},
                                             {"host"},
                                             {"started"},
                                             {"command"}});
  const std::span shown = std::span(metrics()).first(every_metric ? metrics().size() : 0);
  for (const Metric& metric : shown) table.columns.push_back({metric.field.key, metric.label});
  table.columns.insert(table.columns.end(), {{"name"}, {"tags"}});
  DataTable commands{"commands", "The command behind each result", {{"system"}, {"throughput"}, {"unit"}, {"command"}}};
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
      // As they were given, and not as the study names the model.
      const auto& given = key == "model" ? result.settings.model : result.settings.size.config;
      const std::string value = key == "model" || key == "config" ? given.value_or("") : setting(run.settings, key);
      row.push_back(setting_cell(key, value));
    }
    row.insert(
        row.end(),
        {name_of(result.settings.batch_rule), count_cell(result.settings.repeat), figure_cell(result.latency_ms.p50),
         figure_cell(result.latency_ms.p99), figure_cell(as_real(result.memory.peak_bytes)),
         figure_cell(result.telemetry.watts), result.bottleneck.kind ? name_of(*result.bottleneck.kind) : "",
         money_cell(result.cost.per_hour, currency), money_cell(result.cost.per_million_samples, currency),
         result.cost.per_hour ? currency : "", result.cost.basis.value_or(""),
         fmt::format("{}", fmt::join(result.reasons, ". ")), result.settings.system.label.value_or(""),
         result.machine.host, result.started, run.command});
    for (const Metric& metric : shown) row.push_back(metric_cell(metric, result));
    row.insert(row.end(), {name_in_suite(result).value_or(""), tags_text(result)});
    table.rows.push_back(std::move(row));
  }
  for (const Figure* figure : study.figures()) {
    if (!figure->command.empty())
      commands.rows.push_back({figure->system, figure_cell(figure->rate.value), figure->unit, figure->command});
  }
  table.is_for_screens = true;
  Section section{"Reproducing", "Settings that were left to `auto` are given as the values that were chosen."};
  section.tables.push_back(std::move(commands));
  section.tables.push_back(std::move(table));
  document.add(std::move(section));
}

}  // namespace gradmark
