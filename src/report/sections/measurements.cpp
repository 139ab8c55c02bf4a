#include <fmt/format.h>
#include <set>

#include "base/text/units.h"
#include "report/sections/common.h"
#include "report/tables/cells.h"
#include "report/tables/details.h"
#include "report/tables/summary.h"
#include "results/metrics.h"

namespace gradmark {
namespace {

// Each of its rows starts with a figure's system and case.
DataTable of_figures(DataTable table) {
  table.columns.insert(table.columns.begin(), {{"system"}, {"case"}});
  table.rows.clear();
  return table;
}

DataTable topic_table(Topic topic, const std::string& title, const Study& study) {
  DataTable table = of_figures({name_of(topic), title});
  std::vector<const Metric*> shown;
  for (const Metric& metric : metrics()) {
    if (metric.topic != topic) continue;
    shown.push_back(&metric);
    table.columns.push_back({metric.field.key, metric.label});
  }
  for (const Figure* figure : study.figures()) {
    if (std::ranges::none_of(shown, [&](const Metric* one) { return one->field.get(*figure->result).has_value(); }))
      continue;
    auto& row = table.rows.emplace_back(std::vector<Cell>{figure->system, figure->label(study.distinguishing_keys())});
    for (const Metric* metric : shown) row.push_back(metric_cell(*metric, *figure->result));
  }
  table.is_in_terminal = true;
  return table;
}

Chart bus_bandwidth_chart(Figures figures) {
  figures.resize(std::min(figures.size(), kMostSeries));
  Chart chart{"lines",
              "Bus bandwidth by size",
              listed({shared_by(figures), "Whiskers span the fastest and slowest of up to five timings."}, ". "),
              {{"x", "size (bytes)"}, {"y", "bus bandwidth (GB/s)"}, {"scaled", true}}};
  chart.commands = commands_for(figures);
  const std::vector<std::string> names = names_within(figures);
  for (size_t i = 0; i < figures.size(); ++i) {
    for (const CollectiveTiming& point : figures[i]->result->communication.sweep) {
      const auto rate_at = [&](const std::optional<double>& seconds) {
        return seconds > 0 ? Json(point.bus_bytes_per_second / 1e9 * point.seconds / seconds.value_or(1)) : Json();
      };
      chart.data.push_back(
          {{"series", names[i]},
           {"x", point.bytes},
           {"y", point.bus_bytes_per_second / 1e9},
           {"low", rate_at(point.most_seconds)},
           {"high", rate_at(point.least_seconds)},
           {"tip", fmt::format("{}\n{}: {}/s", names[i], format_bytes(static_cast<double>(point.bytes)),
                               format_bytes(point.bus_bytes_per_second))}});
    }
  }
  return chart;
}

// Tables of one name are joined. A result that has no valid result may still have trials.
void add_detail_tables(Section& section, const Study& study) {
  std::set<const Result*> firsts;
  for (const Figure* figure : study.figures()) firsts.insert(figure->result);
  for (const Run& run : study.runs()) {
    if (run.result->throughput && !firsts.contains(run.result)) continue;
    std::vector<DataTable> own = detail_tables(*run.result);
    if (run.result->throughput) own.push_back(ranks_table(*run.result));
    for (const DataTable& part : own) {
      if (part.rows.empty()) continue;
      auto joined = std::ranges::find(section.tables, part.name, &DataTable::name);
      if (joined == section.tables.end()) joined = section.tables.insert(joined, of_figures(part));
      if (joined->note.find(part.note) == std::string::npos) joined->note = listed({joined->note, part.note}, " ");
      joined->is_in_terminal = true;
      for (std::vector<Cell> row : part.rows) {
        row.insert(row.begin(), {run.system, describe(run.settings, study.distinguishing_keys())});
        joined->rows.push_back(std::move(row));
      }
    }
  }
}

DataTable summaries_table(const Study& study) {
  DataTable table{"summaries", "Summary of each case", {{"system"}, {"case"}, {"line"}, {"text"}}};
  for (const Figure* figure : study.figures()) {
    const std::string name = figure->label(study.distinguishing_keys());
    for (const auto& [label, text] : summary_lines(*figure->result)) {
      if (!text.empty()) table.rows.push_back({figure->system, name, label, text});
    }
  }
  table.is_for_screens = true;
  return table;
}

}  // namespace

void add_measurements(Document& document, const Study& study) {
  Section section{
      "Measurements",
      "From each case's first run. Latency is that of a step, or of a request where there is a scenario. TTFT is the "
      "time to the first token, ITL the time between tokens, TPOT a request's mean time per output token, E2E its "
      "whole time, MFU the share of the peak FLOP/s, and MBU that of the memory's bandwidth."};
  Figures links = study.figures();
  std::erase_if(links, [](const Figure* figure) { return figure->result->communication.sweep.empty(); });
  if (!links.empty()) section.charts.push_back(bus_bandwidth_chart(links));
  section.tables = {topic_table(Topic::kLatency, "Latency", study),
                    topic_table(Topic::kGeneration, "Token latency", study),
                    topic_table(Topic::kRequests, "Requests", study),
                    topic_table(Topic::kBatching, "Continuous batching", study),
                    topic_table(Topic::kCompute, "Compute and memory", study),
                    topic_table(Topic::kStorage, "Storage and input", study),
                    topic_table(Topic::kExchange, "Communication between ranks", study)};
  add_detail_tables(section, study);
  section.tables.push_back(summaries_table(study));
  document.add(std::move(section));
}

}  // namespace gradmark
