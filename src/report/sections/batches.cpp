#include <fmt/format.h>

#include <algorithm>

#include "analysis/statistics/latency_series.h"
#include "base/text/units.h"
#include "report/sections/common.h"

namespace gradmark {
namespace {

// The mean over the runs, if all have it.
std::optional<double> latency_of(const Figure& figure, std::optional<double> Latencies::* percentile) {
  double sum = 0;
  for (const Result* run : figure.runs) sum += (run->latency_ms.*percentile).value_or(NAN);
  return sum > 0 ? std::optional(sum / static_cast<double>(figure.runs.size())) : std::nullopt;
}

// The 95% CI of the median latency: over the runs, or over the steps of a single run that has kept each one.
Estimate median_latency_of(const Figure& figure, double median) {
  Estimate found;
  const std::vector<Step>& steps = figure.result->steps;
  if (figure.runs.size() > 1) {
    std::vector<double> medians;
    medians.reserve(figure.runs.size());
    for (const Result* run : figure.runs) medians.push_back(run->latency_ms.p50.value_or(median));
    found = pool_rates(medians);
  } else if (!figure.result->settings.serving.scenario &&
             std::ranges::all_of(steps, [](const Step& step) { return step.count == 1; })) {
    LatencySeries series;
    for (const Step& step : steps) series.add(step.seconds);
    std::tie(found.low, found.high) = series.interval(0.5);
  }
  if (!found.low || !found.high) return {median};
  return {median, std::min(*found.low, median), std::max(*found.high, median)};
}

void add_batch_charts(Section& section, std::vector<Figures> curves) {
  const size_t count = curves.size();
  std::ranges::stable_sort(curves, std::greater(), [](const Figures& curve) { return fastest_of(curve)->rate.value; });
  curves.resize(std::min(count, kMostSeries));
  Figures all;
  for (const Figures& curve : curves) all.insert(all.end(), curve.begin(), curve.end());
  const std::vector<std::string> names = names_within(all, {"batch"});
  const std::string subtitle = listed(
      {shared_by(all), count > curves.size() ? fmt::format("the fastest {} of {} curves", curves.size(), count) : ""},
      "; ");
  Chart rates{"lines",
              heading_for(*all[0]) + ": throughput against batch size",
              subtitle,
              {{"x", "batch size per rank"}, {"y", fmt::format("throughput ({})", all[0]->unit)}}};
  Chart latencies{"lines",
                  heading_for(*all[0]) + ": latency against batch size",
                  subtitle,
                  {{"x", "batch size per rank"}, {"y", "median latency of a step (ms)"}, {"log", true}}};
  rates.commands = latencies.commands = commands_for(all);
  const Keys keys = varying_keys(all);
  for (size_t i = 0; i < all.size(); ++i) {
    const Figure& figure = *all[i];
    const int batch = figure.result->settings.batch.value_or(1);
    rates.data.push_back({{"series", names[i]},
                          {"x", batch},
                          {"y", figure.rate.value},
                          {"low", figure.rate.low},
                          {"high", figure.rate.high},
                          {"tip", tip_for(figure, keys)}});
    if (const auto median = latency_of(figure, &Latencies::p50)) {
      const Estimate latency = median_latency_of(figure, *median);
      latencies.data.push_back({{"series", names[i]},
                                {"x", batch},
                                {"y", *median},
                                {"low", latency.low},
                                {"high", latency.high},
                                {"tip", fmt::format("{}\n{}\n{} ms{}", figure.system, figure.label(keys),
                                                    format_figure(*median), interval_text(latency))}});
    }
  }
  section.charts.push_back(std::move(rates));
  if (!latencies.data.empty()) section.charts.push_back(std::move(latencies));
}

}  // namespace

void add_batches(Document& document, const Study& study) {
  Figures figures = study.plain_figures();
  std::erase_if(figures, [](const Figure* figure) { return figure->result->settings.batch.value_or(0) < 1; });
  std::vector<Figures> curves = series_across(figures, {"batch"});
  std::erase_if(curves, [](const Figures& curve) { return curve.size() < 2; });

  Section section{"Batch size", "A larger batch raises throughput at the cost of latency."};
  DataTable table{"batches",
                  "Throughput and latency by batch size",
                  {{"system"},
                   {"case"},
                   {"batch"},
                   {"throughput"},
                   {"unit"},
                   {"p50_ms", "p50 (ms)"},
                   {"p90_ms", "p90 (ms)"},
                   {"p99_ms", "p99 (ms)"}}};
  Keys keys = study.distinguishing_keys();
  std::erase(keys, "batch");
  for (Figures& curve : curves) {
    std::ranges::sort(curve, {}, [](const Figure* figure) { return figure->result->settings.batch; });
    for (const Figure* figure : curve) {
      table.rows.push_back(
          {figure->system, figure->label(keys), count_cell(figure->result->settings.batch),
           figure_cell(figure->rate.value), figure->unit, figure_cell(latency_of(*figure, &Latencies::p50)),
           figure_cell(latency_of(*figure, &Latencies::p90)), figure_cell(latency_of(*figure, &Latencies::p99))});
    }
  }
  for (const auto& alike :
       group_by(curves, [](const Figures& curve) { return std::pair(heading_for(*curve[0]), curve[0]->unit); })) {
    if (section.charts.size() <= kMostCharts) add_batch_charts(section, alike);
  }
  section.tables.push_back(std::move(table));
  document.add(std::move(section));
}

}  // namespace gradmark
