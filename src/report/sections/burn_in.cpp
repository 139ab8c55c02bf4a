#include <fmt/format.h>

#include <algorithm>

#include "analysis/statistics/rate.h"
#include "analysis/verdicts/telemetry.h"
#include "base/text/units.h"
#include "report/sections/certificate.h"
#include "report/sections/common.h"
#include "report/tables/verdicts.h"

namespace gradmark {
namespace {

constexpr size_t kPointsForADevice = 60;

template <class Item, class Use>
void for_each_stretch(const std::vector<Item>& items, const Use& use) {
  const size_t stride = (items.size() + kPointsForADevice - 1) / kPointsForADevice;
  for (size_t i = 0; i < items.size(); i += stride)
    use(std::span(items).subspan(i, std::min(stride, items.size() - i)));
}

void add_device(Chart& chart, const Result& run, const std::string& name, double unit_seconds) {
  const auto add = [&](const std::string& reading, double at, double value) {
    chart.data.push_back(
        {{"reading", reading},
         {"series", name},
         {"x", at / unit_seconds},
         {"y", value},
         {"tip", fmt::format("{}\n{}: {}\nat {}", name, reading, format_figure(value), format_seconds(at))}});
  };
  for_each_stretch(run.steps, [&](std::span<const Step> steps) {
    Step sum;
    for (const Step& step : steps) {
      sum.samples += step.samples;
      sum.seconds += step.seconds;
    }
    if (sum.seconds > 0)
      add(fmt::format("throughput ({})", run.model.unit), steps[0].at + sum.seconds / 2,
          static_cast<double>(sum.samples) / sum.seconds);
  });
  for (const auto& named : {std::pair{"SM clock (MHz)", &Readings::gpu_sm_mhz},
                            {"power (W)", &Readings::gpu_watts},
                            {"temperature (°C)", &Readings::gpu_celsius}}) {
    const char* const reading = named.first;
    std::optional<double> Readings::* const member = named.second;
    for_each_stretch(run.telemetry.series, [&](std::span<const TelemetrySample> samples) {
      const TelemetrySample mean = blend_samples(samples);
      if (const auto& level = mean.*member) add(reading, mean.at + mean.seconds / 2, *level);
    });
  }
}

// `runs` are of one case on one host.
Chart devices_chart(std::vector<const Result*> runs, const DeviceNames& names) {
  const bool in_minutes = runs[0]->seconds > 300;
  Chart chart{"devices",
              fmt::format("Burn-in of {}: {}", runs[0]->machine.host, runs[0]->suite.value_or(SuitePlace()).title),
              runs.size() > kMostSeries
                  ? fmt::format("The slowest {} of {} devices, all at once", kMostSeries, runs.size())
                  : "All devices at once",
              {{"x", fmt::format("time since the warm-up began ({})", in_minutes ? "minutes" : "s")}}};
  runs.resize(std::min(runs.size(), kMostSeries));
  std::ranges::sort(runs, {}, [](const Result* run) { return run->settings.tenant; });
  for (const Result* run : runs)
    add_device(chart, *run, names.short_name(run->settings.device.text()), in_minutes ? 60 : 1);
  return chart;
}

}  // namespace

void add_burn_in(Document& document, const Acceptance& test) {
  Section section{"Burn-in", "Each device trains by itself, and all at the same time. The table has the means."};
  std::vector<const Result*> runs = test.results;
  std::erase_if(runs,
                [](const Result* run) { return run->settings.phase != SharePhase::kTogether || !run->throughput; });
  // Hosts with a slow device come first, so that theirs are among the charts that are drawn.
  std::map<int, double> fastest;
  const auto entry_of = [](const Result* run) { return run->suite ? run->suite->entry : 0; };
  for (const Result* run : runs) fastest[entry_of(run)] = std::max(fastest[entry_of(run)], rate_of(*run));
  std::ranges::stable_sort(runs, {}, [&](const Result* run) { return rate_of(*run) / fastest[entry_of(run)]; });
  const DeviceNames names(test.hosts);
  for (const auto& own :
       group_by(runs, [&](const Result* run) { return std::pair(run->machine.host, entry_of(run)); })) {
    if (section.charts.size() > kMostCharts) break;
    if (Chart chart = devices_chart(own, names); !chart.data.empty()) section.charts.push_back(std::move(chart));
  }
  section.tables.push_back(burn_in_table(test));
  section.tables[0].is_in_terminal = true;
  document.add(std::move(section));
}

}  // namespace gradmark
