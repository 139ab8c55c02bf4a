#include <fmt/format.h>

#include <ctime>

#include "report/sections/common.h"
#include "report/study/history.h"
#include "results/metrics.h"

namespace gradmark {
namespace {

std::optional<double> unix_time_of(const std::string& started) {
  std::tm time{};
  if (::strptime(started.c_str(), "%Y-%m-%dT%H:%M:%S", &time) == nullptr) return std::nullopt;
  return static_cast<double>(::timegm(&time));
}

std::optional<double> mean_over(const std::vector<const Result*>& repeats, const Metric& metric) {
  double sum = 0;
  for (const Result* result : repeats) {
    const std::optional<double> value = metric.field.get(*result);
    if (!value) return std::nullopt;
    sum += *value;
  }
  return sum / static_cast<double>(repeats.size());
}

}  // namespace

void add_gauges(Document& document, const Study& study) {
  for (const CaseHistory& history : histories_in(study)) {
    const Visit& newest = history.visits.back();
    const Result& result = *newest.run->result;
    const auto add = [&](const std::string& name, const std::string& help, std::optional<double> value,
                         const std::vector<std::pair<std::string, std::string>>& more = {}) {
      if (!value) return;
      Gauge& gauge = document.gauges.emplace_back(name, help, labels_of(*history.example, history.owner), *value);
      gauge.labels.insert(gauge.labels.end(), more.begin(), more.end());
    };
    add("valid", "1 if the newest run of the case has a valid result, and 0 if not.", newest.rate ? 1 : 0);
    add("started_timestamp_seconds", "When the newest run of the case began.", unix_time_of(result.started));
    if (const auto& tags = result.settings.system.tags) {
      for (const auto& [key, value] : *tags)
        add("tag", "Always 1. Its labels hold one --tag of the newest run.", 1, {{"key", key}, {"value", value}});
    }
    if (!newest.rate || !result.throughput) continue;
    const std::pair<std::string, std::string> unit("unit", result.throughput->unit);
    add("throughput", "The geometric mean over the repeats of the newest run.", newest.rate->value, {unit});
    add("throughput_low", "The lower end of its 95% confidence interval.", newest.rate->low, {unit});
    add("throughput_high", "The upper end of its 95% confidence interval.", newest.rate->high, {unit});
    for (const Metric& metric : metrics()) {
      // The format keeps these endings for other types than gauges.
      const std::string name = replace_all(metric.field.key, ".", "_");
      add(name.ends_with("_count") || name.ends_with("_total") ? name + "_value" : name,
          fmt::format("The mean of the result key {} over the repeats of the newest run.", metric.field.key),
          mean_over(newest.valid, metric));
    }
  }
}

}  // namespace gradmark
