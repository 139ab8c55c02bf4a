#include <fmt/format.h>

#include <algorithm>

#include "analysis/verdicts/telemetry.h"
#include "base/math/quantile.h"
#include "base/text/units.h"
#include "report/sections/common.h"

namespace gradmark {
namespace {

constexpr size_t kMostTimelines = 6;
constexpr size_t kMostTimelinePoints = 120;

void add_reading(Chart& chart, const std::string& reading, double at, double value, const std::string& series = "") {
  Json& point = chart.data.emplace_back(
      Json{{"reading", reading},
           {"x", at},
           {"y", value},
           {"tip",
            listed({series, fmt::format("{}: {}\nat {}", reading, format_figure(value), format_seconds(at))}, "\n")}});
  if (!series.empty()) point["series"] = series;
}

// The steps are rank 0's, and the ranks keep step, so they are scaled to the whole job's throughput.
void add_throughput_curve(Chart& chart, const Result& result) {
  const auto rate_of = [](std::span<const Step> steps) {
    double samples = 0;
    double seconds = 0;
    for (const Step& step : steps) {
      samples += static_cast<double>(step.samples);
      seconds += step.seconds;
    }
    return seconds > 0 ? samples / seconds : 0;
  };
  const std::span steps(result.steps);
  if (!result.throughput || steps.size() < 2 || rate_of(steps) <= 0) return;
  const double scale = result.throughput->value / rate_of(steps);
  const size_t stride = steps.size() / kMostTimelinePoints + 1;
  for (size_t i = 0; i < steps.size(); i += stride) {
    const auto part = steps.subspan(i, std::min(stride, steps.size() - i));
    add_reading(chart, fmt::format("throughput ({})", result.throughput->unit),
                (part[0].at + part.back().at + part.back().seconds) / 2, scale * rate_of(part));
  }
}

using RankSamples = std::map<int, std::vector<TelemetrySample>>;

RankSamples thinned_samples(const Result& result) {
  RankSamples ranks;
  for (const TelemetrySample& sample : result.telemetry.series) ranks[sample.rank].push_back(sample);
  for (auto& [rank, samples] : ranks) {
    const size_t stride = samples.size() * std::min<size_t>(ranks.size(), 3) / kMostTimelinePoints + 1;
    std::vector<TelemetrySample> points;
    for (size_t i = 0; i < samples.size(); i += stride)
      points.push_back(blend_samples(std::span(samples).subspan(i, std::min(stride, samples.size() - i))));
    samples = std::move(points);
  }
  return ranks;
}

// A line for each rank; or, where they are too many, the lowest, the median and the highest at each moment.
void add_ranks(Chart& chart, const RankSamples& ranks, const char* reading, std::optional<double> Readings::* member) {
  std::map<size_t, std::pair<double, std::vector<double>>> moments;
  for (const auto& [rank, points] : ranks) {
    for (size_t i = 0; i < points.size(); ++i) {
      const std::optional<double>& value = points[i].*member;
      if (!value) continue;
      const double at = points[i].at + points[i].seconds / 2;
      if (ranks.size() <= kMostSeries) {
        add_reading(chart, reading, at, *value, ranks.size() > 1 ? fmt::format("rank {}", rank) : "");
      } else {
        moments.try_emplace(i, at, std::vector<double>()).first->second.second.push_back(*value);
      }
    }
  }
  for (const auto& [index, moment] : moments) {
    const auto& [at, values] = moment;
    add_reading(chart, reading, at, std::ranges::min(values), "lowest rank");
    add_reading(chart, reading, at, median_of(values), "median rank");
    add_reading(chart, reading, at, std::ranges::max(values), "highest rank");
  }
}

Chart timeline_of(const Figure& figure, const Study& study) {
  const Result& result = *figure.result;
  Chart chart{"timeline",
              study.subject(figure) + " over time",
              shared_by({&figure}),
              {{"x", "time since the warm-up began (s)"}, {"warmup", result.window.warmup_seconds}}};
  if (result.settings.serving.scenario == Scenario::kServer) chart.options["x"] = "time since the trial began (s)";
  if (figure.runs.size() > 1) chart.subtitle += "; the first run";
  chart.commands = {figure.command};
  add_throughput_curve(chart, result);
  const RankSamples ranks = thinned_samples(result);
  const auto add = [&](const char* reading, std::optional<double> Readings::* member) {
    add_ranks(chart, ranks, reading, member);
  };
  add("GPU use (%)", &Readings::gpu_percent);
  add("CPU use (%)", &Readings::cpu_percent);
  add(result.on_gpu() ? "GPU power (W)" : "CPU power (W)",
      result.on_gpu() ? &Readings::gpu_watts : &Readings::cpu_watts);
  const std::vector<ReadInterval>& reads = result.storage.reads;
  const size_t step = reads.size() / kMostTimelinePoints + 1;
  for (size_t i = 0; i < reads.size(); i += step) {
    const auto part = std::span(reads).subspan(i, std::min(step, reads.size() - i));
    double sum = 0;
    for (const ReadInterval& read : part) sum += read.mb_per_second;
    // An interval's time is its end.
    const double start = i > 0 ? reads[i - 1].at : result.window.warmup_seconds.value_or(0);
    add_reading(chart, ranks.size() > 1 ? "rank 0 reads (MB/s)" : "read (MB/s)", (start + part.back().at) / 2,
                sum / static_cast<double>(part.size()));
  }
  if (result.settings.reads_data()) add("disks (MB/s)", &Readings::disk_read_mb_per_second);
  return chart;
}

}  // namespace

void add_timelines(Document& document, const Study& study) {
  Section section{"Over time",
                  "Throughput is that of the whole job. The warm-up is shaded, and does not count towards any result."};
  DataTable table{"telemetry",
                  "Means over the timed window",
                  {{"system"},
                   {"case"},
                   {"cpu_percent", "CPU (%)"},
                   {"gpu_percent", "GPU (%)"},
                   {"watts", "power (W)"},
                   {"watts_of", "power of"},
                   {"samples_per_joule", "samples/J"},
                   {"read_mb_per_second", "read (MB/s)"}},
                  {},
                  "From each case's first run. What could not be measured is left out."};
  Figures drawn;
  for (const Figure* figure : study.figures()) {
    const Telemetry& telemetry = figure->result->telemetry;
    // The client's telemetry is not kept, so an endpoint has only its throughput.
    if (telemetry.series.size() > 1 || figure->result->settings.endpoint.url) drawn.push_back(figure);
    if (!telemetry.cpu_percent && !telemetry.gpu_percent && telemetry.series.empty()) continue;
    table.rows.push_back(
        {figure->system, figure->label(study.distinguishing_keys()), figure_cell(telemetry.cpu_percent),
         figure_cell(telemetry.gpu_percent), figure_cell(telemetry.watts), telemetry.watts_of.value_or(""),
         figure_cell(telemetry.samples_per_joule), figure_cell(figure->result->storage.read_mb_per_second)});
  }
  if (drawn.size() > kMostTimelines) {
    section.text += fmt::format(
        " {} of {} cases are drawn, those with real data or the longest first; `gradmark report FILE` draws any one.",
        kMostTimelines, format_count(std::ssize(drawn)));
    std::ranges::stable_sort(drawn, std::greater(), [](const Figure* figure) {
      return std::pair(figure->result->settings.reads_data(), figure->result->seconds);
    });
    drawn.resize(kMostTimelines);
  }
  for (const Figure* figure : drawn) {
    if (Chart chart = timeline_of(*figure, study); !chart.data.empty()) section.charts.push_back(std::move(chart));
  }
  section.tables.push_back(std::move(table));
  document.add(std::move(section));
}

}  // namespace gradmark
