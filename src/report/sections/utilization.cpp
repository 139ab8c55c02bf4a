#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "report/sections/common.h"

namespace gradmark {
namespace {

constexpr size_t kMostUtilizationCharts = 4;
constexpr size_t kMostStrips = 128;

Chart utilization_chart(const Figure& figure, const Study& study) {
  const Result& result = *figure.result;
  Chart chart{"strips",
              "Utilisation of each rank in " + study.subject(figure),
              shared_by({&figure}),
              {{"x", "time since the clock started (s)"}}};
  chart.commands = {figure.command};
  std::vector<const RankFacts*> ranks;
  ranks.reserve(result.ranks.size());
  for (const RankFacts& rank : result.ranks) ranks.push_back(&rank);
  if (ranks.size() > kMostStrips) {
    std::ranges::stable_sort(ranks, std::greater(), &RankFacts::input_wait);
    ranks.resize(kMostStrips);
    chart.subtitle += fmt::format("; the {} ranks that waited most", kMostStrips);
  }
  for (const RankFacts* rank : ranks) {
    for (const UtilizationSpan& span : rank->utilization) {
      const double at = span.at - rank->utilization[0].at;
      chart.data.push_back({{"rank", rank->rank},
                            {"x", at},
                            {"end", at + span.seconds},
                            {"value", 100 * span.share},
                            {"tip", fmt::format("rank {} on {}\n{} at {}", rank->rank, rank->host,
                                                format_percent(span.share), format_seconds(at))}});
    }
  }
  return chart;
}

}  // namespace

void add_utilization(Document& document, const Study& study) {
  Figures figures = study.figures();
  std::erase_if(figures, [](const Figure* figure) {
    const Result& result = *figure->result;
    const bool tests_storage = result.settings.emulate || result.storage.cache == Cache::kCold;
    return !tests_storage || result.ranks.empty() || result.ranks[0].utilization.empty();
  });
  Section section{"Utilisation over time",
                  "The share of the time in which each rank was not waiting for input. Dark is waiting."};
  std::ranges::stable_sort(figures, std::greater(), [](const Figure* figure) { return figure->result->ranks.size(); });
  if (figures.size() > kMostUtilizationCharts) {
    section.text += fmt::format(
        " Of {} cases, those with the most ranks are drawn; `gradmark report FILE` draws any one.", figures.size());
    figures.resize(kMostUtilizationCharts);
  }
  for (const Figure* figure : figures) section.charts.push_back(utilization_chart(*figure, study));
  document.add(std::move(section));
}

}  // namespace gradmark
