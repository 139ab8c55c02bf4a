#include "report/sections/common.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/contains.h"
#include "base/text/units.h"
#include "report/tables/cells.h"

namespace gradmark {
namespace {

bool has_one_system(const Figures& figures) {
  return std::ranges::all_of(figures, [&](const Figure* figure) { return figure->system == figures[0]->system; });
}

}  // namespace

std::string listed(std::vector<std::string> phrases, std::string_view separator) {
  std::erase(phrases, "");
  return join(phrases, separator);
}

std::string rate_text(double value, const std::string& unit) {
  if (unit == "bus bytes/s") return format_bytes(value) + "/s";
  return unit == "FLOP/s" ? format_rate(value, unit) : short_figure(value) + " " + unit;
}

std::string interval_text(const Estimate& estimate) {
  if (!estimate.low || !estimate.high) return "";
  return fmt::format(" (95% CI {} to {})", short_figure(*estimate.low), short_figure(*estimate.high));
}

std::string doubt_about_order(const Estimate& lower, const Estimate& higher) {
  return higher.low.value_or(higher.value) <= lower.high.value_or(lower.value)
             ? " Their confidence intervals overlap, so the order is not certain."
             : "";
}

Cell fine_ratio(std::optional<double> ratio) { return ratio ? Cell(fmt::format("{:.3f}x", *ratio), ratio) : Cell(); }

Column setting_column(const std::string& key) { return {.key = key, .is_setting = true}; }

Cell setting_cell(const std::string& key, const std::string& value) {
  Cell cell(readable_value(key, value), parse_number<int>(value));
  if (cell.text != value) cell.raw = value;
  return cell;
}

std::vector<std::pair<std::string, std::string>> labels_of(const Run& run, const std::string& system) {
  return {{"system", system},
          {"case", name_in_suite(*run.result).value_or(describe(run.settings, {"model", "mode"}))},
          {"settings", describe(run.settings, keys_of(run.settings))}};
}

std::string tags_text(const Result& result) {
  std::vector<std::string> tags;
  if (const auto& own = result.settings.system.tags) {
    for (const auto& [key, value] : *own) tags.push_back(fmt::format("{}={}", key, value));
  }
  return join(tags, ", ");
}

std::string tip_for(const Figure& figure, const Keys& keys) {
  const Estimate& rate = figure.rate;
  const std::string interval =
      rate.low && rate.high
          ? fmt::format("95% CI {} to {}, {}", short_figure(*rate.low), short_figure(*rate.high),
                        figure.runs.size() > 1 ? fmt::format("over {} runs", figure.runs.size()) : "within one run")
          : "";
  return listed({figure.system, figure.label(keys), rate_text(rate.value, figure.unit), interval}, "\n");
}

std::string heading_for(const Figure& figure) { return figure.label({"model", "mode", "origin"}); }

std::string shared_by(const Figures& figures) {
  const Keys varying = varying_keys(figures);
  Keys keys = keys_of(figures[0]->settings);
  std::erase_if(keys, [&](const std::string& key) {
    static const Keys worth_saying{"engine", "device", "batch", "ranks", "data", "cache", "emulate"};
    return key == "model" || key == "mode" || contains(varying, key) ||
           (role_of(key) != KeyRole::kWork && !contains(worth_saying, key));
  });
  return listed({has_one_system(figures) ? figures[0]->system : "", figures[0]->label(keys)}, ": ");
}

std::vector<std::string> names_within(const Figures& figures, const Keys& except) {
  const Keys keys = varying_keys(figures, except);
  const bool needs_system = keys.empty() || !has_one_system(figures);
  std::vector<std::string> names;
  for (const Figure* figure : figures)
    names.push_back(listed({needs_system ? figure->system : "", figure->label(keys)}, ": "));
  return names;
}

std::vector<std::string> commands_for(const Figures& figures) {
  std::vector<std::string> commands;
  for (const Figure* figure : figures) commands.push_back(figure->command);
  return commands;
}

Chart bars_of(const Figures& figures, const std::vector<std::string>& names, const std::string& colour_key) {
  Chart chart{.kind = "bars",
              .title = heading_for(*figures[0]),
              .subtitle = shared_by(figures),
              .commands = commands_for(figures)};
  chart.options["x"] = fmt::format("throughput ({})", figures[0]->unit);
  const Keys keys = varying_keys(figures);
  for (size_t i = 0; i < figures.size(); ++i) {
    const Estimate& rate = figures[i]->rate;
    chart.data.push_back({{"row", i},
                          {"label", names[i]},
                          {"group", setting(figures[i]->settings, colour_key)},
                          {"value", rate.value},
                          {"low", rate.low},
                          {"high", rate.high},
                          {"text", short_figure(rate.value)},
                          {"tip", tip_for(*figures[i], keys)}});
  }
  return chart;
}

}  // namespace gradmark
