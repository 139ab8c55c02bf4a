#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "report/sections/common.h"

namespace gradmark {
namespace {

constexpr size_t kMostLayerKinds = 10;

Chart shares_chart(Figures figures) {
  const size_t count = figures.size();
  if (count > kMostBars / 2) {
    std::ranges::stable_sort(figures, {}, [](const Figure* figure) { return figure->result->time_share.compute; });
    figures.resize(kMostBars / 2);
  }
  Chart chart{"stack",
              "where a step's time goes",
              listed({shared_by(figures), count > figures.size()
                                              ? fmt::format("the {} of {} cases that wait most", figures.size(),
                                                            format_count(static_cast<int64_t>(count)))
                                              : ""},
                     "; "),
              {{"x", "share of a step (%)"}, {"top", 100}}};
  const Settings common = without(figures[0]->settings, varying_keys(figures));
  chart.title = listed({describe(common, {"model", "mode"}), chart.title}, ": ");
  chart.commands = commands_for(figures);
  const std::vector<std::string> names = names_within(figures);
  for (size_t i = 0; i < figures.size(); ++i) {
    const TimeShare& share = figures[i]->result->time_share;
    for (const auto& [part, value] : {std::pair("compute", share.compute),
                                      {"waiting for input", share.input},
                                      {"waiting for other ranks", share.communication}}) {
      if (!value) continue;
      chart.data.push_back({{"row", i},
                            {"label", names[i]},
                            {"part", part},
                            {"value", 100 * *value},
                            {"tip", fmt::format("{}\n{}: {}", names[i], part, format_percent(*value))}});
    }
  }
  return chart;
}

// By kind and then by phase, the slowest kinds first.
Chart layers_chart(const Figure& figure, const Profile& profile, const std::string& case_text, DataTable& table) {
  std::map<std::string, std::map<Phase, LayerTime>> kinds;
  for (const LayerTime& layer : profile.layers) {
    LayerTime& sum = kinds[layer.kind][layer.phase];
    sum.seconds += layer.seconds;
    sum.flops += layer.flops;
    sum.bytes += layer.bytes;
  }
  std::multimap<double, std::string, std::greater<>> order;
  for (const auto& [kind, phases] : kinds) {
    double seconds = 0;
    for (const auto& [phase, sum] : phases) seconds += sum.seconds;
    order.emplace(seconds, kind);
  }
  Chart chart{"stack",
              heading_for(figure) + ": time by kind of layer",
              shared_by({&figure}),
              {{"x", "time in a profiled step (ms)"}, {"order", all_names<Phase>()}}};
  chart.commands = {figure.command};
  for (size_t row = 0; const auto& [seconds, kind] : order) {
    for (const auto& [phase, sum] : kinds[kind]) {
      if (sum.seconds <= 0) continue;
      table.rows.push_back({figure.system, case_text, kind, name_of(phase), figure_cell(1000 * sum.seconds),
                            share_cell(sum.seconds / profile.seconds),
                            sum.flops > 0 ? figure_cell(sum.flops / sum.seconds / 1e9) : Cell(),
                            figure_cell(sum.bytes / sum.seconds / 1e9)});
      chart.data.push_back({{"row", std::min(row, kMostLayerKinds)},
                            {"label", row < kMostLayerKinds ? kind : "others"},
                            {"part", name_of(phase)},
                            {"value", 1000 * sum.seconds},
                            {"tip", fmt::format("{}, {}\n{}", kind, phase, format_seconds(sum.seconds))}});
    }
    ++row;
  }
  return chart;
}

Chart roofline_chart(const Figure& figure, const Result& result, const Profile& profile) {
  const double peak = result.peak.flops_per_second.value_or(0) / result.settings.ranks.value_or(1) / 1e9;
  const double bandwidth = result.peak.memory_bytes_per_second.value_or(0) / 1e9;
  Chart chart{"roofline",
              heading_for(figure) + ": roofline",
              fmt::format("{}. The roof is {} GB/s and {} GFLOP/s ({}). Each point is a layer, sized by its time; one "
                          "that works from a cache or by Winograd can lie above the roof.",
                          shared_by({&figure}), format_figure(bandwidth), format_figure(peak),
                          result.peak.source.value_or("source unknown")),
              {{"x", "arithmetic intensity (FLOP/byte)"}, {"y", "speed (GFLOP/s)"}, {"order", all_names<Phase>()}}};
  chart.commands = {figure.command};
  if (peak <= 0 || bandwidth <= 0) return chart;
  const double ridge = peak / bandwidth;
  double least = ridge / 2;
  double most = ridge * 2;
  for (const LayerTime& layer : profile.layers) {
    if (layer.flops <= 0 || layer.bytes <= 0 || layer.seconds <= 0) continue;
    const double intensity = layer.flops / layer.bytes;
    const double speed = layer.flops / layer.seconds / 1e9;
    least = std::min(least, intensity);
    most = std::max(most, intensity);
    chart.data.push_back(
        {{"role", "layer"},
         {"series", name_of(layer.phase)},
         {"x", intensity},
         {"y", speed},
         {"share", layer.seconds},
         {"tip", fmt::format("{}, {}\n{} GFLOP/s at {} FLOP/byte\n{}", layer.name, layer.phase, format_figure(speed),
                             format_figure(intensity), format_seconds(layer.seconds))}});
  }
  if (chart.data.empty()) return chart;
  for (const double intensity : {least / 1.5, ridge, most * 1.5})
    chart.data.push_back(
        {{"role", "roof"}, {"x", intensity}, {"y", std::min(peak, bandwidth * intensity)}, {"tip", "the roof"}});
  return chart;
}

void find_bottlenecks(Document& document, const Figures& figures, const Study& study) {
  std::vector<std::string> findings;
  const auto kind_of_limit = [](const Figure* one) {
    return std::pair(one->result->bottleneck.kind, one->result->bottleneck.kind || one->result->bottleneck.why);
  };
  for (const Figures& alike : group_by(figures, kind_of_limit)) {
    const Bottleneck& limit = alike[0]->result->bottleneck;
    if (!limit.kind && !limit.why) continue;
    std::string verdict = limit.kind ? "limited by " + name_of(*limit.kind) : "not tested for a bottleneck";
    if (limit.kind == BottleneckKind::kMemory) verdict += " bandwidth";
    const std::string example = study.subject(*alike[0]);
    std::string text = alike.size() == 1
                           ? fmt::format("{} is {}", example, verdict)
                           : fmt::format("{} of {} cases are {}. For example, in {}", format_count(std::ssize(alike)),
                                         format_count(std::ssize(figures)), verdict, example);
    text += (alike.size() == 1 ? ": " : ", ") + limit.why.value_or("no evidence was recorded") + ".";
    if (limit.remedy && limit.kind != BottleneckKind::kCompute)
      text += fmt::format(" {}: {}.", limit.kind ? "To go faster" : "To find out", *limit.remedy);
    findings.push_back(std::move(text));
  }
  document.add_findings("bottleneck", findings);
}

}  // namespace

void add_step_time(Document& document, const Study& study) {
  Section section{"Where the time goes",
                  "From each case's first run. Layers and the roofline come from runs with --profile."};
  DataTable shares{
      "bottlenecks",
      "Bottlenecks",
      {{"system"}, {"case"}, {"compute"}, {"input"}, {"communication"}, {"peak_share", "MFU"}, {"bottleneck"}}};
  DataTable layers{"layers",
                   "Time by kind of layer",
                   {{"system"},
                    {"case"},
                    {"kind"},
                    {"phase"},
                    {"ms", "time (ms)"},
                    {"share"},
                    {"gflops", "GFLOP/s"},
                    {"gb_per_second", "GB/s"}}};
  Figures figures = study.figures();
  std::erase_if(figures, [](const Figure* figure) { return !figure->result->time_share.compute; });
  find_bottlenecks(document, figures, study);
  Figures stepping = figures;
  std::erase_if(stepping, [](const Figure* figure) { return figure->result->settings.mode == Mode::kData; });
  if (!stepping.empty()) section.charts.push_back(shares_chart(stepping));
  for (const Figure* figure : figures) {
    const Result& first = *figure->result;
    const std::string case_text = figure->label(study.distinguishing_keys());
    shares.rows.push_back({figure->system, case_text, share_cell(first.time_share.compute),
                           share_cell(first.time_share.input), share_cell(first.time_share.communication),
                           share_cell(first.peak.share), first.bottleneck.kind ? name_of(*first.bottleneck.kind) : ""});
    for (const Result* run : figure->runs) {
      if (!run->profile || run->profile->seconds <= 0) continue;
      Chart by_kind = layers_chart(*figure, *run->profile, case_text, layers);
      if (section.charts.size() > kMostCharts) break;
      section.charts.push_back(std::move(by_kind));
      if (Chart roofline = roofline_chart(*figure, *run, *run->profile); !roofline.data.empty())
        section.charts.push_back(std::move(roofline));
      break;
    }
  }
  section.tables.push_back(std::move(shares));
  section.tables.push_back(std::move(layers));
  document.add(std::move(section));
}

}  // namespace gradmark
