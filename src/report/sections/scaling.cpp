#include <fmt/format.h>

#include <algorithm>

#include "base/contains.h"
#include "base/text/units.h"
#include "report/sections/common.h"

namespace gradmark {
namespace {

int ranks_of(const Figure* figure) { return figure->result->settings.ranks.value_or(1); }

const Keys& exchange_keys() {
  static const Keys keys{"origin", "sync", "collectives", "gradient_precision", "shard"};
  return keys;
}

const Projection* projection_of(const Figure& figure) {
  for (const Result* run : figure.runs) {
    if (run->projection && !run->projection->points.empty()) return &*run->projection;
  }
  return nullptr;
}

// The figures of one work on one system, by rank count, against those with the fewest ranks.
class ScalingCurve {
 public:
  ScalingCurve(const Figures& figures, std::string case_text, std::string subject)
      : base_(figures[0]), case_text_(std::move(case_text)), subject_(std::move(subject)) {
    chart = {.kind = "scaling",
             .title = heading_for(*base_) + ": scaling",
             .subtitle = shared_by(figures),
             .commands = commands_for(figures)};
    chart.options = {{"x", "ranks"}, {"y", fmt::format("throughput ({})", base_->unit)}};
    Figures several = figures;
    std::erase_if(several, [](const Figure* figure) { return ranks_of(figure) == 1; });
    for (const std::string& key : varying_keys(several)) {
      if (contains(exchange_keys(), key) && key != "sync") way_keys_.push_back(key);
    }
    if (std::ranges::any_of(several,
                            [](const Figure* one) { return one->result->origin == Origin::kUnsynchronized; }) &&
        way_keys_.empty())
      way_keys_ = {"origin"};
    ways_ = group_by(several, [&](const Figure* figure) { return way_of(*figure); });
  }

  void fill(DataTable& table, std::vector<std::string>& findings, std::vector<std::string>& assumptions) {
    if (ranks_of(base_) == 1) add_row(table, "", 1, base_->rate, "measured");
    int most = ranks_of(base_);
    for (const Figures& way : ways_) {
      const std::string name = way_of(*way[0]);
      if (ranks_of(base_) == 1) add_point("measured", name, 1, base_->rate);
      for (const Figure* figure : way) {
        add_point("measured", name, ranks_of(figure), figure->rate);
        add_row(table, name, ranks_of(figure), figure->rate, "measured");
      }
      const Figure& last = *way.back();
      most = std::max(most, ranks_of(&last));
      if (ranks_of(&last) > ranks_of(base_)) {
        findings.push_back(fmt::format("For {}, {} ranks give {}x the throughput of {}, an efficiency of {}.",
                                       listed({subject_, name}, " with "), ranks_of(&last),
                                       format_figure(last.rate.value / base_->rate.value), ranks_of(base_),
                                       format_percent(last.rate.value / ideal(ranks_of(&last)))));
      }
      const auto source = std::ranges::find_if(way.rbegin(), way.rend(),
                                               [](const Figure* one) { return projection_of(*one) != nullptr; });
      if (source == way.rend()) continue;
      const Projection& projection = *projection_of(**source);
      for (const ProjectedPoint& point : projection.points) {
        add_point("projected", name, point.ranks, {point.value, point.low, point.high});
        add_row(table, name, point.ranks, {point.value, point.low, point.high}, "projected");
        most = std::max(most, point.ranks);
      }
      if (assumptions.empty()) assumptions = projection.assumptions;
    }
    for (const int ranks : {ranks_of(base_), most})
      chart.data.push_back({{"role", "ideal"}, {"x", ranks}, {"y", ideal(ranks)}});
  }

  Chart chart;

 private:
  std::string way_of(const Figure& figure) const { return figure.label(way_keys_); }
  double ideal(int ranks) const { return base_->rate.value * ranks / ranks_of(base_); }

  void add_point(const std::string& role, const std::string& way, int ranks, const Estimate& rate) {
    const std::string efficiency = format_percent(rate.value / ideal(ranks));
    Json point{{"role", role},
               {"series", way.empty() && ways_.size() > 1 ? "all-reduce" : way},
               {"x", ranks},
               {"y", rate.value},
               {"low", rate.low},
               {"high", rate.high},
               {"tip", fmt::format("{}, {}\n{}\nefficiency {}", format_count(ranks, "rank"), listed({role, way}),
                                   rate_text(rate.value, base_->unit), efficiency)}};
    if (role == "measured" && ranks > ranks_of(base_) && way == way_of(*ways_[0][0])) point["text"] = efficiency;
    chart.data.push_back(std::move(point));
  }

  void add_row(DataTable& table, const std::string& way, int ranks, const Estimate& rate, const char* kind) const {
    table.rows.push_back({base_->system, listed({case_text_, way}), count_cell(ranks), kind, figure_cell(rate.value),
                          base_->unit, figure_cell(rate.low), figure_cell(rate.high),
                          ratio_cell(rate.value / base_->rate.value), share_cell(rate.value / ideal(ranks))});
  }

  const Figure* base_;
  std::string case_text_;
  std::string subject_;
  Keys way_keys_;
  std::vector<Figures> ways_;
};

}  // namespace

void add_scaling(Document& document, const Study& study) {
  Section section{"Scaling",
                  "This is weak scaling: each rank keeps its batch size. Percentages are scaling efficiencies, the "
                  "throughput over the ideal line."};
  DataTable table{"scaling",
                  "Scaling",
                  {{"system"},
                   {"case"},
                   {"ranks"},
                   {"kind"},
                   {"throughput"},
                   {"unit"},
                   {"low"},
                   {"high"},
                   {"speed_up", "speed-up"},
                   {"efficiency"}}};
  Keys keys = study.distinguishing_keys();
  std::erase_if(keys, [](const std::string& key) {
    return key == "ranks" || (key != "origin" && contains(exchange_keys(), key));
  });
  const auto work_on_system = [](const Figure* figure) {
    Settings settings = without(figure->settings, {"ranks", "sync", "collectives", "gradient_precision", "shard"});
    if (figure->result->origin == Origin::kUnsynchronized) settings.erase("origin");
    settings["device"] = figure->result->on_gpu() ? "cuda" : split(settings["device"], ':')[0];
    return std::pair(figure->system, settings);
  };
  std::vector<std::string> findings;
  std::vector<std::string> assumptions;
  for (Figures figures : group_by(study.plain_figures(), work_on_system)) {
    // One rank that exchanges all the same pays for that, so the one that does not is the base.
    std::ranges::stable_sort(figures, {}, [](const Figure* one) {
      return std::tuple(ranks_of(one), one->result->origin, ranks_of(one) == 1 && one->result->settings.exchange.sync);
    });
    const bool is_projected =
        std::ranges::any_of(figures, [](const Figure* one) { return projection_of(*one) != nullptr; });
    if (ranks_of(figures.back()) == 1 || (ranks_of(figures[0]) == ranks_of(figures.back()) && !is_projected)) continue;
    Keys varied = exchange_keys();
    varied.emplace_back("ranks");
    ScalingCurve curve(figures, figures[0]->label(keys), study.subject(*figures[0], varied));
    curve.fill(table, findings, assumptions);
    if (section.charts.size() <= kMostCharts) section.charts.push_back(std::move(curve.chart));
  }
  if (!assumptions.empty()) {
    section.text += " Dashed lines and open points are projections, and were not measured.";
    table.note = "The first projection's assumptions: " + join(assumptions, "; ") + ".";
  }
  section.tables.push_back(std::move(table));
  document.add_findings("scaling", findings);
  document.add(std::move(section));
}

}  // namespace gradmark
