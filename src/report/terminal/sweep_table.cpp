#include "report/terminal/sweep_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "analysis/identity/runs.h"
#include "analysis/scaling/ratios.h"
#include "analysis/statistics/repeats.h"
#include "analysis/verdicts/storage_evidence.h"
#include "base/contains.h"
#include "base/text/units.h"
#include "report/document/table.h"
#include "report/tables/cells.h"
#include "report/tables/summary.h"
#include "results/json.h"
#include "results/metrics.h"

namespace gradmark {
namespace {

using Results = std::vector<Result>;

// These say what a figure is, so they are always shown: in a column if they vary, and above the table if not. Other
// keys get a column only if they vary and were asked for.
constexpr std::array kDefining{"label", "model", "mode",    "engine", "device", "precision",
                               "batch", "ranks", "threads", "data",   "cache"};

// A language model's server has more metrics than a line has room for.
constexpr std::array kServersColumns{"requests/s", "TTFT p50",        "TTFT p99",   "TPOT p50", "TPOT p99",
                                     "goodput",    "failed requests", "perplexity", "cost/1M"};

std::string cell_of(const Json& settings, const std::string& key) {
  const Json& value = settings.at(key);
  if (value.is_null()) return "";
  if (value.is_boolean()) return value ? "yes" : "no";
  if (key == "batch" && settings.at("batch_rule") == name_of(BatchRule::kLowered)) return value.dump() + "*";
  if (const Json least = settings.value("least_" + key, Json()); least.is_number())
    return lengths_text(least.get<int>(), value);
  if (value.is_number() && key.ends_with("_limit")) return format_seconds(value);
  if (value.is_number() && key == "emulate") return format_figure(value);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// A case that never ran has left some of its settings open, and they then say nothing. The batch and the
// engine go by the model, so those of the other cases cannot be claimed for it.
bool is_open(const Result& result, const std::string& key) {
  return !result.throughput && key != "batch" && key != "engine" && (key != "cache" || result.settings.reads_data());
}

// Starts the table with the columns that tell the results apart, and returns what they all share.
std::string add_case_columns(const Results& results, DataTable& table) {
  std::vector<Json> cases;
  std::vector<std::string> keys(kDefining.begin(), kDefining.end());
  for (const Result& result : results) {
    cases.emplace_back(result.settings);
    if (result.settings.serves_tokens()) cases.back()["data"] = cases.back()["ranks"] = nullptr;
    if (result.settings.mode == Mode::kCheckpoint) cases.back()["data"] = nullptr;
    for (const auto& [key, value] : result.requested) {
      // A concurrency is the batch, and a suite's lengths and limits are its own affair.
      const bool is_noise =
          (key == "concurrency" && !result.settings.serves_tokens()) || key == "batch_for" ||
          (result.suite && (key == "duration" || key == "warmup" || key == "timeout" || key == "steps"));
      if (!is_noise && cases.back().contains(key) && !contains(keys, key)) keys.push_back(key);
    }
  }
  std::vector<std::string> shared;
  for (const std::string& key : keys) {
    const bool is_defining = contains(kDefining, key);
    std::set<std::string> values;
    for (size_t row = 0; row < cases.size(); ++row) {
      const std::string cell = cell_of(cases[row], key);
      if (!is_defining || key == "label" || (!cell.empty() && cell != "auto")) {
        values.insert(cell);
      } else if (!is_open(results[row], key)) {
        values.insert("");
      }
    }
    if (values.size() > 1) {
      table.columns.push_back({key});
      for (size_t row = 0; row < cases.size(); ++row) table.rows[row].emplace_back(cell_of(cases[row], key));
    } else if (values.size() == 1 && !values.begin()->empty() && is_defining) {
      shared.push_back(key == "model" || key == "mode" ? *values.begin() : key + " " + *values.begin());
    }
  }
  return printable(join(shared, ", "));
}

void add_column(DataTable& table, const std::string& header, const std::function<std::string(size_t row)>& cell) {
  table.columns.push_back({header, header});
  for (size_t row = 0; row < table.rows.size(); ++row) table.rows[row].emplace_back(cell(row));
}

// Its cells are empty where there is no figure.
auto figure_adder(const Results& results, DataTable& table) {
  return [&](const std::string& header, const std::function<std::string(const Result&)>& cell) {
    add_column(table, header, [&](size_t row) { return results[row].throughput ? cell(results[row]) : ""; });
  };
}

void add_metric_columns(const Results& results, DataTable& table) {
  const auto add = figure_adder(results, table);
  add("step p50", [](const Result& r) {
    return r.settings.serving.scenario || r.settings.serving.new_tokens
               ? ""
               : quantity_cell(r.latency_ms.p50, Unit::kMilliseconds).text;
  });
  for (const Metric& metric : metrics()) {
    if (!metric.has(kColumn) && !contains(kServersColumns, metric.label)) continue;
    const bool is_of_requests = metric.field.path[0] == "latency_ms";
    add(metric.label, [&](const Result& r) -> std::string {
      if (r.settings.serves_tokens()) return contains(kServersColumns, metric.label) ? metric_cell(metric, r).text : "";
      return !metric.has(kColumn) || (is_of_requests && !r.settings.serving.scenario) ? ""
                                                                                      : metric_cell(metric, r).text;
    });
  }
}

void add_figure_columns(const Results& results, DataTable& table) {
  std::set<std::string> units;
  for (const Result& result : results) {
    if (result.throughput && result.settings.mode != Mode::kProbe) units.insert(result.throughput->unit);
  }
  const auto add = figure_adder(results, table);

  add(units.size() == 1 ? *units.begin() : "throughput", [](const Result& r) {
    return r.throughput && r.settings.mode != Mode::kProbe ? format_figure(r.throughput->value) : "";
  });
  add("", [&](const Result& r) { return units.size() > 1 && r.settings.mode != Mode::kProbe ? r.model.unit : ""; });
  add("result", [](const Result& r) { return r.settings.mode == Mode::kProbe ? figure_of(r) : ""; });
  add("95% CI", interval_of);
  add("origin", [](const Result& r) { return r.origin == Origin::kMeasured ? "" : name_of(r.origin); });
  const auto scaling = scaling_of(results);
  add_column(table, "speed-up", [&](size_t row) {
    const auto& s = scaling[row];
    return s ? fmt::format("{:.2f}x", s->speed_up) : "";
  });
  add_column(table, "efficiency", [&](size_t row) {
    const auto& s = scaling[row];
    return s ? format_percent(s->efficiency) : "";
  });

  add("MLPerf Storage", [](const Result& r) -> std::string {
    if (!r.emulation.accelerator_utilization) return "";
    const std::optional<bool> passes = emulation_passes(r);
    if (!passes) return "not tested";
    return *passes ? "passes" : "fails";
  });

  add_metric_columns(results, table);
  add("bottleneck", [](const Result& r) { return r.bottleneck.kind ? name_of(*r.bottleneck.kind) : ""; });
  add_column(table, "status", [&](size_t row) {
    if (!results[row].throughput) return name_of(results[row].status);
    return std::string(results[row].window.stopped_by == StopReason::kTimeLimit ? "not steady after a minute" : "");
  });
}

// Whether both have an interval, and the two do not overlap.
bool are_apart(const Result& one, const Result& other) {
  const Throughput a = one.throughput.value_or(Throughput());
  const Throughput b = other.throughput.value_or(Throughput());
  return a.low && a.high && b.low && b.high && (a.high < b.low || b.high < a.low);
}

// One for each case that one command has repeated.
std::vector<std::string> means_of_repeats(const Results& results) {
  std::map<std::string, size_t> places;
  std::vector<std::vector<size_t>> cases;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].throughput || !results[i].requested.contains("repeat")) continue;
    Case settings = results[i].settings;
    settings.repeat = 1;
    const size_t place =
        places.try_emplace(results[i].run.value_or("") + results[i].machine.host + to_text(settings, -1), cases.size())
            .first->second;
    (place == cases.size() ? cases.emplace_back() : cases[place]).push_back(i);
  }
  std::vector<std::string> remarks;
  for (const std::vector<size_t>& rows : cases) {
    if (rows.size() < 2) continue;
    std::vector<double> rates;
    std::vector<std::string> numbers;
    Throughput last;
    for (const size_t row : rows) {
      last = results[row].throughput.value_or(Throughput());
      rates.push_back(last.value);
      numbers.push_back(std::to_string(row + 1));
    }
    const Estimate mean = pool_rates(rates);
    remarks.push_back(fmt::format("mean of cases {}: {} {} (95% CI {} to {})", join(numbers, ", "),
                                  short_figure(mean.value), last.unit, short_figure(mean.low.value_or(0)),
                                  short_figure(mean.high.value_or(0))));
  }
  return remarks;
}

std::vector<std::string> remarks_on(const Results& results) {
  std::vector<std::string> remarks = means_of_repeats(results);
  for (const StoragePair& pair : storage_pairs(results)) {
    const Case& tested = results[pair.tested].settings;
    remarks.push_back(fmt::format(
        "case {}: {} runs at {:.2f}x the speed of {} (case {}){}", pair.tested + 1,
        tested.input.cache.value_or(Cache::kAsFound), pair.ratio,
        results[pair.reference].settings.input.baseline ? "the warm baseline copy" : "warm", pair.reference + 1,
        are_apart(results[pair.tested], results[pair.reference]) ? "" : ", which is within the noise"));
  }
  // Each reason once, with its cases.
  std::vector<std::pair<std::string, std::vector<std::string>>> reasons;
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].reasons.empty()) continue;
    const auto [place, is_new] = places.emplace(results[i].reasons[0].text(), reasons.size());
    if (is_new) reasons.push_back({place->first, {}});
    reasons[place->second].second.push_back(std::to_string(i + 1));
  }
  for (const auto& [reason, cases] : reasons)
    remarks.push_back(fmt::format("case{} {}: {}", cases.size() > 1 ? "s" : "", join(cases, ", "), reason));
  for (size_t i = 0; i < results.size(); ++i) {
    const Bottleneck& limit = results[i].bottleneck;
    if (!limit.kind || (limit.kind == BottleneckKind::kCompute && !results[i].settings.reads_data())) continue;
    remarks.push_back(fmt::format("case {}: {}: {}", i + 1, *limit.kind, limit.why.value_or("")));
    if (limit.kind != BottleneckKind::kCompute) remarks.push_back("        " + limit.remedy.value_or(""));
  }
  return remarks;
}

}  // namespace

Section sweep_section(const Results& results) {
  DataTable table{.rows = std::vector<std::vector<Cell>>(results.size())};
  add_column(table, "case", [](size_t row) { return std::to_string(row + 1); });
  add_column(table, "name", [&](size_t row) { return name_in_suite(results[row]).value_or(""); });
  Section section{.title = add_case_columns(results, table), .remarks = remarks_on(results)};
  std::set<std::string> hosts;
  for (const Result& result : results) hosts.insert(result.machine.host);
  if (hosts.size() > 1) add_column(table, "host", [&](size_t row) { return results[row].machine.host; });
  add_figure_columns(results, table);
  if (std::ranges::any_of(results, [](const Result& one) { return one.settings.batch_rule == BatchRule::kLowered; }))
    table.note = kLoweredNote;
  section.tables.push_back(std::move(table));
  return section;
}

}  // namespace gradmark
