#include <fmt/format.h>

#include <algorithm>

#include "base/contains.h"
#include "base/text/units.h"
#include "report/sections/common.h"

namespace gradmark {
namespace {

Figures fastest_first(Figures figures) {
  std::ranges::stable_sort(figures, std::greater(), [](const Figure* figure) { return figure->rate.value; });
  return figures;
}

std::string engine_of(const Figure* figure) { return setting(figure->settings, "engine"); }

std::string rate_with_settings(const Figure& figure, const Keys& keys) {
  const std::string settings = figure.label(keys);
  const auto& limit = figure.result->settings.serving.latency_limit;
  return rate_text(figure.rate.value, figure.unit) + (limit ? " with p99 under " + format_seconds(*limit) : "") +
         (settings.empty() ? "" : " (" + settings + ")");
}

std::string best_of_one_system(const Figures& work, const Keys& keys, const Study& study) {
  std::vector<std::string> bests;
  const std::vector<Figures> engines = group_by(work, engine_of);
  for (const Figures& alike : engines) {
    const std::string engine = engine_of(alike[0]);
    bests.push_back(rate_with_settings(*fastest_of(alike), keys) +
                    (engine.empty() || engines.size() == 1 ? "" : " with the " + engine + " engine"));
  }
  return fmt::format("{}{} reaches {}.", study.work_text(*work[0]), study.on_system(work[0]->system),
                     join(bests, ", and "));
}

std::string ranking_of(const Figures& work, const Keys& keys) {
  const std::string engine = ranking_engine(work);
  Figures bests;
  int64_t left_out = 0;
  for (Figures own : group_by(work, &Figure::system)) {
    std::erase_if(own, [&](const Figure* figure) { return engine_of(figure) != engine; });
    if (own.empty()) {
      ++left_out;
    } else {
      bests.push_back(fastest_of(own));
    }
  }
  if (bests.size() < 2) return "no two systems ran it on the same engine, so they are not ranked.";
  bests = fastest_first(bests);
  const Estimate& first = bests[0]->rate;
  const Estimate& second = bests[1]->rate;
  std::string text =
      fmt::format("{} is fastest{}, at {}, which is {}x the next, {}.", bests[0]->system,
                  group_by(work, engine_of).size() == 1 ? "" : " on " + engine, rate_with_settings(*bests[0], keys),
                  format_figure(first.value / second.value), bests[1]->system);
  text += doubt_about_order(second, first);
  if (left_out > 0)
    text += fmt::format(" {} with no {} result {} not ranked.", format_count(left_out, "system"), engine,
                        left_out == 1 ? "is" : "are");
  return text;
}

void find_fastest(Document& document, const Study& study) {
  std::vector<Figures> works =
      group_by(study.plain_figures(), [](const Figure* one) { return work_of(one->settings); });
  std::vector<std::string> rankings;
  std::vector<std::string> others;
  for (const Figures& work : works) {
    const Keys keys = varying_keys(work, {"engine"});
    if (group_by(work, &Figure::system).size() == 1) {
      others.push_back(best_of_one_system(work, keys, study));
    } else {
      rankings.push_back(fmt::format("For {}, {}", study.work_text(*work[0]), ranking_of(work, keys)));
    }
  }
  document.add_findings("fastest", rankings);
  document.add_findings("throughput", others);
}

Chart throughput_chart(const Figures& all) {
  Figures figures = all;
  if (all.size() > kMostBars) {
    // Each system's best first, so that one system's sweep does not crowd out the others.
    std::map<std::pair<std::string, std::string>, int> seen;
    std::map<const Figure*, int> place;
    figures = fastest_first(all);
    for (const Figure* figure : figures) place[figure] = seen[{figure->system, engine_of(figure)}]++;
    std::ranges::stable_sort(figures, {}, [&](const Figure* figure) { return place[figure]; });
    figures.resize(kMostBars);
  }
  figures = fastest_first(figures);
  std::ranges::stable_sort(figures, std::greater(), [](const Figure* figure) {
    return engine_of(figure) == kReferenceEngine ? "~" : engine_of(figure);
  });
  Chart chart = bars_of(figures, names_within(figures), "engine");
  std::vector<std::string> engines = engine_names();
  for (const Figure* figure : figures) {
    if (!contains(engines, engine_of(figure))) engines.push_back(engine_of(figure));
  }
  chart.options["order"] = engines;
  if (all.size() > figures.size())
    chart.subtitle = listed({chart.subtitle, fmt::format("{} of {} cases, each system's best first", figures.size(),
                                                         format_count(std::ssize(all)))},
                            "; ");
  return chart;
}

DataTable throughput_table(const Figures& figures, const Study& study) {
  DataTable table{.name = "throughput", .title = "Throughput", .columns = {setting_column("system")}};
  for (const std::string& key : study.distinguishing_keys()) table.columns.push_back(setting_column(key));
  table.columns.insert(table.columns.end(),
                       {{"throughput"}, {"unit"}, {"low", "95% low"}, {"high", "95% high"}, {"runs"}, {"name"}});
  for (const Figure* figure : figures) {
    auto& row = table.rows.emplace_back(1, figure->system);
    for (const std::string& key : study.distinguishing_keys()) {
      const std::string value = setting(figure->settings, key);
      const bool lowered = key == "batch" && figure->result->settings.batch_rule == BatchRule::kLowered;
      row.push_back(lowered ? Cell(value + "*", parse_number<int>(value)) : setting_cell(key, value));
      if (lowered) table.note = "* lowered from the model's usual batch to suit the device";
    }
    row.insert(row.end(), {figure_cell(figure->rate.value), figure->unit, figure_cell(figure->rate.low),
                           figure_cell(figure->rate.high), count_cell(std::ssize(figure->runs)),
                           name_in_suite(*figure->result).value_or("")});
  }
  return table;
}

DataTable headroom_table(Document& document, const Study& study) {
  DataTable table{"headroom",
                  "Headroom of tuned over torch",
                  {{"system"},
                   {"case"},
                   {kReferenceEngine},
                   {kTunedEngine},
                   {"unit"},
                   {"headroom"},
                   {"low", "95% low"},
                   {"high", "95% high"}}};
  Keys keys = study.distinguishing_keys();
  std::erase(keys, "engine");
  std::vector<double> ratios;
  for (const Figures& series : series_across(study.plain_figures(), {"engine"})) {
    const auto torch = std::ranges::find(series, kReferenceEngine, engine_of);
    const auto tuned = std::ranges::find(series, kTunedEngine, engine_of);
    if (torch == series.end() || tuned == series.end()) continue;
    const Estimate ratio = independent_ratio((*torch)->rates(), (*tuned)->rates());
    ratios.push_back(ratio.value);
    table.rows.push_back({series[0]->system, series[0]->label(keys), figure_cell((*torch)->rate.value),
                          figure_cell((*tuned)->rate.value), series[0]->unit, ratio_cell(ratio.value),
                          ratio_cell(ratio.low), ratio_cell(ratio.high)});
  }
  if (ratios.empty()) return table;
  const auto [least, most] = std::ranges::minmax(ratios);
  document.findings.push_back(
      {"headroom", fmt::format("The tuned engine runs at {}{}x the speed of torch on the same system and case.",
                               ratios.size() > 1 ? format_figure(least) + " to " : "", format_figure(most))});
  return table;
}

}  // namespace

void add_throughput(Document& document, const Study& study) {
  find_fastest(document, study);
  Figures figures = study.figures();
  std::erase_if(figures, [](const Figure* figure) { return figure->result->settings.tenant.has_value(); });
  Section section{
      "Throughput",
      "Black lines are 95% confidence intervals (CI). For a single run they cover only the variation between steps; "
      "with --repeat they also cover the variation between runs. A batch marked * was lowered to suit the device."};
  for (const Figures& alike :
       group_by(figures, [](const Figure* one) { return std::pair(heading_for(*one), one->unit); })) {
    // A probe has its own tables.
    if (alike[0]->result->settings.mode == Mode::kProbe) continue;
    if (section.charts.size() <= kMostCharts) section.charts.push_back(throughput_chart(alike));
  }
  section.tables.push_back(throughput_table(figures, study));
  section.tables.push_back(headroom_table(document, study));
  document.add(std::move(section));
}

}  // namespace gradmark
