#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text/units.h"
#include "report/sections/common.h"

namespace gradmark {
namespace {

struct TenantRates {
  const Figure* together = nullptr;
  std::optional<Estimate> alone, whole;
};

std::optional<double> value_in(const std::optional<Estimate>& rate) {
  return rate ? std::optional(rate->value) : std::nullopt;
}

std::pair<std::string, Settings> tenant_key(const Figure& figure) {
  return {figure.system, without(figure.settings, {"phase"})};
}

std::tuple<std::string, Settings, std::string, bool> whole_key(const Figure& figure) {
  return {owner_of(*figure.result), work_of(figure.settings), setting(figure.settings, "engine"),
          figure.result->on_gpu()};
}

// A whole GPU, or all the cores that there are.
bool has_whole_device(const Result& result) {
  if (result.settings.ranks > 1) return false;
  const auto& gpu = result.machine.gpu;
  return gpu ? !gpu->is_mig_instance() && !gpu->mig_enabled
             : result.settings.device == "cpu" && !result.requested.contains("threads");
}

// Unlike work adds up only as shares: of the whole device if that is known, or else of each tenant's rate alone.
Chart tenants_chart(const std::vector<TenantRates>& tenants, const Figures& figures) {
  const auto all = [&](const auto& holds) { return std::ranges::all_of(tenants, holds); };
  const bool is_alike = all([&](const TenantRates& one) { return whole_key(*one.together) == whole_key(*figures[0]); });
  const bool has_whole = all([](const TenantRates& one) { return one.whole.has_value(); });
  const bool has_alone = all([](const TenantRates& one) { return one.alone.has_value(); });
  Chart chart{.kind = "stack",
              .title = is_alike ? heading_for(*figures[0]) + ": tenants" : "Tenants",
              .subtitle = listed({shared_by(figures), "A whisker adds up the 95% CIs of its bar's parts."}, ". "),
              .commands = {figures[0]->command}};
  chart.options["x"] =
      has_whole ? "share of the whole device's throughput (%)" : "share of each tenant's throughput alone (%)";
  if (is_alike) chart.options["x"] = fmt::format("throughput ({})", figures[0]->unit);
  if (!is_alike && !has_whole && !has_alone) return chart;

  const std::vector<std::string> names = names_within(figures);
  for (size_t i = 0; i < tenants.size(); ++i) {
    const TenantRates& tenant = tenants[i];
    const double scale = is_alike ? 1 : 100 / value_in(has_whole ? tenant.whole : tenant.alone).value_or(1);
    const auto add = [&](int row, const std::string& label, const Estimate& rate) {
      chart.data.push_back({{"row", row},
                            {"label", label},
                            {"part", names[i]},
                            {"value", rate.value * scale},
                            {"low", rate.low ? Json(*rate.low * scale) : Json()},
                            {"high", rate.high ? Json(*rate.high * scale) : Json()},
                            {"tip", fmt::format("{}\n{}\n{}", names[i], label,
                                                rate_text(rate.value, tenant.together->unit) + interval_text(rate))}});
    };
    add(0, "all at once", tenant.together->rate);
    if (has_alone) add(1, "each alone, added up", tenant.alone.value_or(Estimate()));
  }
  if (has_whole) {
    const Estimate whole = is_alike ? tenants[0].whole.value_or(Estimate()) : Estimate{100};
    chart.data.push_back({{"row", 2},
                          {"label", "the whole device, one tenant"},
                          {"part", "whole device"},
                          {"value", whole.value},
                          {"low", whole.low},
                          {"high", whole.high},
                          {"tip", "whole device\n" + (is_alike ? rate_text(whole.value, figures[0]->unit) : "100%")}});
  }
  return chart;
}

std::string tenants_finding(const std::vector<TenantRates>& tenants) {
  double gain = 0;
  double slowest = 0;
  for (const TenantRates& tenant : tenants) {
    gain += tenant.together->rate.value / value_in(tenant.whole).value_or(NAN);
    slowest = std::max(slowest, value_in(tenant.alone).value_or(0) / tenant.together->rate.value);
  }
  const Figure& first = *tenants[0].together;
  const bool is_one_system =
      std::ranges::all_of(tenants, [&](const TenantRates& one) { return one.together->system == first.system; });
  return fmt::format("{} ran at once on {}.{}{}", format_count(std::ssize(tenants), "tenant"),
                     is_one_system ? first.system : owner_of(*first.result),
                     slowest > 0 ? fmt::format(" The worst slowdown is {}x.", format_figure(slowest)) : "",
                     gain > 0 ? fmt::format(" Together they do {}x the work of the whole device.", format_figure(gain))
                              : " Add a result of the whole device to see the gain over it.");
}

}  // namespace

void add_tenants(Document& document, const Study& study) {
  Figures together;
  std::map<std::pair<std::string, Settings>, Estimate> alone;
  std::map<std::tuple<std::string, Settings, std::string, bool>, Estimate> wholes;
  for (const Figure* figure : study.figures()) {
    const auto& phase = figure->result->settings.phase;
    if (phase == SharePhase::kTogether) {
      together.push_back(figure);
    } else if (phase) {
      alone[tenant_key(*figure)] = figure->rate;
    } else if (has_whole_device(*figure->result)) {
      Estimate& best = wholes[whole_key(*figure)];
      if (figure->rate.value > best.value) best = figure->rate;
    }
  }

  Section section{
      "Tenants",
      "Tenants run on slices of one machine. The whole device is its best result for the same work and engine."};
  DataTable table{"tenants",
                  "Tenants",
                  {{"system"},
                   {"tenant"},
                   {"case"},
                   {"alone"},
                   {"together"},
                   {"whole_device"},
                   {"unit"},
                   {"slowdown"},
                   {"share", "share of the whole"}}};
  Keys keys = study.distinguishing_keys();
  std::erase_if(keys, [](const std::string& key) { return key == "tenant" || key == "phase"; });
  std::vector<std::string> findings;
  // A round starts at its lowest tenant, and figures are in the order in which they ran.
  int round = 0;
  std::optional<int> last;
  const auto round_of = [&](const Figure* figure) {
    if (figure->result->settings.tenant <= std::exchange(last, figure->result->settings.tenant)) ++round;
    return round;
  };
  std::ranges::stable_sort(together, {}, [](const Figure* figure) { return figure->result->started; });
  for (const Figures& figures : group_by(together, round_of)) {
    std::vector<TenantRates> tenants;
    for (const Figure* figure : figures) {
      TenantRates tenant{.together = figure};
      const std::optional<double>& baseline = figure->result->sharing.baseline;
      if (alone.contains(tenant_key(*figure))) tenant.alone = alone[tenant_key(*figure)];
      if (wholes.contains(whole_key(*figure))) tenant.whole = wholes[whole_key(*figure)];
      // The baseline that it was run with counts, and has an interval only if that result is here too.
      if (baseline && baseline != value_in(tenant.whole)) tenant.whole = Estimate{*baseline};
      const double rate = figure->rate.value;
      table.rows.push_back({figure->system, count_cell(figure->result->settings.tenant), figure->label(keys),
                            figure_cell(value_in(tenant.alone)), figure_cell(rate), figure_cell(value_in(tenant.whole)),
                            figure->unit, tenant.alone ? ratio_cell(tenant.alone->value / rate) : Cell(),
                            tenant.whole ? share_cell(rate / tenant.whole->value) : Cell()});
      tenants.push_back(tenant);
    }
    findings.push_back(tenants_finding(tenants));
    if (section.charts.size() > kMostCharts) continue;
    if (Chart chart = tenants_chart(tenants, figures); !chart.data.empty()) section.charts.push_back(std::move(chart));
  }
  section.tables.push_back(std::move(table));
  document.add_findings("tenants", findings);
  document.add(std::move(section));
}

}  // namespace gradmark
