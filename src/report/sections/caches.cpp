#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "report/sections/common.h"
#include "report/study/pairing.h"

namespace gradmark {
namespace {

// What a run shares with that on the baseline copy.
std::pair<std::string, Settings> apart_from_storage(const Figure& figure) {
  return {figure.system, without(figure.settings, {"data", "baseline", "cache", "split", "read_threads", "direct_io"})};
}

const Figure* with_cache(const Figures& figures, Cache cache) {
  const auto found =
      std::ranges::find(figures, cache, [](const Figure* one) { return one->result->settings.input.cache; });
  return found == figures.end() ? nullptr : *found;
}

std::optional<double> rate_if_any(const Figure* figure) {
  return figure != nullptr ? std::optional(figure->rate.value) : std::nullopt;
}

// What the ratio rests on. Single runs have only their own intervals, which know nothing of how runs differ.
std::string evidence_for(const Estimate& ratio, const Estimate& cold, const Estimate& warm) {
  if (ratio.low && ratio.high) {
    return fmt::format(" (95% CI {} to {}){}", format_figure(*ratio.low), format_figure(*ratio.high),
                       *ratio.low <= 1 && *ratio.high >= 1 ? ", which is within the noise" : "");
  }
  const auto lies_below = [](const Estimate& a, const Estimate& b) { return a.high && b.low && *a.high < *b.low; };
  if (lies_below(cold, warm) || lies_below(warm, cold)) return " (use --repeat for a confidence interval)";
  return ", which is within the noise of a single run";
}

std::string caveat_for(const Storage& storage) {
  if (storage.requests)
    return "; objects are not cached on the client, so only the server's cache could tell them apart";
  return storage.cold_proof.value_or(ColdProof::kNone) == ColdProof::kNone ? "; the reads are not proven cold" : "";
}

std::optional<double> gigabytes_read(const Figure& figure) {
  const Result& first = *figure.result;
  if (!first.storage.read_mb_per_second || !first.throughput) return std::nullopt;
  return *first.storage.read_mb_per_second / 1000 * figure.rate.value / first.throughput->value;
}

Chart caches_chart(const Figures& bars, const std::vector<std::string>& states) {
  Keys keys = varying_keys(bars, {"cache", "ranks", "data", "baseline", "direct_io"});
  keys.insert(keys.begin(), "ranks");
  std::vector<std::string> names(bars.size());
  for (size_t i = 0; i < bars.size(); ++i) names[i] = listed({bars[i]->label(keys), states[i]}, ": ");
  Chart chart = bars_of(bars, names, "cache");
  chart.title += ": cold and warm";
  chart.options["order"] = {"cold", "warm", "warm local copy"};
  for (size_t i = 0; i < bars.size(); ++i) {
    chart.data[i]["group"] = states[i];
    if (const auto read = gigabytes_read(*bars[i]))
      chart.data[i]["label"] = fmt::format("{}, reading {} GB/s", names[i], format_figure(*read));
  }
  return chart;
}

}  // namespace

void add_caches(Document& document, const Study& study) {
  Section section{"Cold and warm cache", "A cold run reads from the storage, and a warm one from the page cache."};
  DataTable table{"caches",
                  "Cold against warm cache",
                  {{"system"},
                   {"case"},
                   {"ranks"},
                   {"cold"},
                   {"warm"},
                   {"baseline", "warm local copy"},
                   {"unit"},
                   {"ratio", "cold / warm"},
                   {"low", "95% low"},
                   {"high", "95% high"},
                   {"cold_proof"},
                   {"cold_gb_per_second", "cold (GB/s)"}}};
  Keys keys = study.distinguishing_keys();
  std::erase_if(keys, [](const std::string& key) {
    return key == "cache" || key == "ranks" || key == "baseline" || key == "direct_io";
  });

  Figures tested;
  std::map<std::pair<std::string, Settings>, const Figure*> copies;
  for (const Figure* figure : study.plain_figures()) {
    if (figure->result->settings.input.baseline) {
      copies[apart_from_storage(*figure)] = figure;
    } else if (figure->result->settings.input.cache) {
      tested.push_back(figure);
    }
  }
  std::vector<std::string> findings;
  // Threads are shared out among the ranks, so they follow the rank count.
  for (const Figures& series : series_across(tested, {"cache", "ranks", "threads", "decode_threads", "sync",
                                                      "collectives", "gradient_precision", "shard"})) {
    Figures bars;
    std::vector<std::string> states;
    for (const Figures& pair : series_across(series, {"cache"})) {
      const Figure* cold = with_cache(pair, Cache::kCold);
      const Figure* warm = with_cache(pair, Cache::kWarm);
      const auto found = copies.find(apart_from_storage(*pair[0]));
      const Figure* copy = found == copies.end() ? nullptr : found->second;
      const Figure* reference = warm != nullptr ? warm : copy;
      if (cold == nullptr || reference == nullptr) continue;
      for (const auto& [figure, state] : {std::pair(cold, "cold"), {warm, "warm"}, {copy, "warm local copy"}}) {
        if (figure == nullptr || bars.size() == kMostBars) continue;
        bars.push_back(figure);
        states.emplace_back(state);
      }
      const Estimate ratio = ratio_between(*reference, *cold);
      const int ranks = cold->result->settings.ranks.value_or(1);
      const ColdProof proof = cold->result->storage.cold_proof.value_or(ColdProof::kNone);
      table.rows.push_back({cold->system, cold->label(keys), count_cell(ranks), figure_cell(cold->rate.value),
                            figure_cell(rate_if_any(warm)), figure_cell(rate_if_any(copy)), cold->unit,
                            ratio_cell(ratio.value), ratio_cell(ratio.low), ratio_cell(ratio.high), name_of(proof),
                            figure_cell(gigabytes_read(*cold))});
      findings.push_back(fmt::format(
          "For {}, cold runs at {}x the speed of {}{}{}.", study.subject(*cold, {"cache", "baseline", "data"}),
          format_figure(ratio.value), warm != nullptr ? "warm" : "the warm local copy",
          evidence_for(ratio, cold->rate, reference->rate), caveat_for(cold->result->storage)));
    }
    if (bars.empty() || section.charts.size() > kMostCharts) continue;
    section.charts.push_back(caches_chart(bars, states));
  }
  section.tables.push_back(std::move(table));
  document.add_findings("storage", findings);
  document.add(std::move(section));
}

}  // namespace gradmark
