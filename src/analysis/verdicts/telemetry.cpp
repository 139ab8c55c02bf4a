#include "analysis/verdicts/telemetry.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/verdicts/health.h"
#include "base/contains.h"
#include "base/text/units.h"
#include "machine/gpu_health.h"

namespace gradmark {
namespace {

constexpr double kBusyPercent = 10;
constexpr double kThrottledPercent = 10;

constexpr std::array kReadings{&Readings::cpu_percent,
                               &Readings::other_cpu_percent,
                               &Readings::steal_percent,
                               &Readings::cpu_throttled_percent,
                               &Readings::cpu_watts,
                               &Readings::disk_read_mb_per_second,
                               &Readings::disk_write_mb_per_second,
                               &Readings::network_in_mb_per_second,
                               &Readings::network_out_mb_per_second,
                               &Readings::gpu_percent,
                               &Readings::gpu_sm_percent,
                               &Readings::gpu_tensor_percent,
                               &Readings::gpu_memory_bytes,
                               &Readings::gpu_watts,
                               &Readings::gpu_sm_mhz,
                               &Readings::gpu_memory_mhz,
                               &Readings::gpu_celsius,
                               &Readings::gpu_throttled_percent};

void add_reasons(Readings& into, const Readings& from) {
  for (const std::string& reason : from.gpu_throttle_reasons) {
    if (!contains(into.gpu_throttle_reasons, reason)) into.gpu_throttle_reasons.push_back(reason);
  }
}

void warn_of_throttled_gpus(Result& result) {
  std::vector<std::vector<TelemetrySample>> by_rank(result.ranks.size());
  for (const TelemetrySample& sample : result.telemetry.series) {
    if (sample.in_window) by_rank.at(sample.rank).push_back(sample);
  }
  for (const RankFacts& rank : result.ranks) {
    const TelemetrySample mean = blend_samples(by_rank.at(rank.rank));
    const std::vector<std::string>& reasons = mean.gpu_throttle_reasons;
    if (!rank.gpu || reasons.empty()) continue;
    if (reasons == std::vector<std::string>{"power cap"} && mean.gpu_throttled_percent < kThrottledPercent) continue;
    const std::string clocks =
        mean.gpu_sm_mhz && rank.gpu->max_sm_mhz
            ? fmt::format(", and ran at {:.0f} of {} MHz", *mean.gpu_sm_mhz, *rank.gpu->max_sm_mhz)
            : "";
    const Diagnostic text{
        fmt::format("{}{} was throttled ({}) {:.0f}% of the time{}",
                    result.ranks.size() > 1 ? fmt::format("rank {} on {}: ", rank.rank, rank.host) : "", rank.gpu->name,
                    join(reasons, ", "), mean.gpu_throttled_percent.value_or(0), clocks),
        throttling_remedy(reasons)};
    add_health_finding(result, throttling_finding(reasons, text));
  }
}

void warn_of_lost_cpu(Result& result) {
  const Telemetry& telemetry = result.telemetry;
  if (telemetry.other_cpu_percent > kBusyPercent && result.settings.phase != SharePhase::kTogether) {
    result.warnings.push_back(
        {fmt::format("other processes took {:.0f}% of these cores, so the throughput {} low",
                     telemetry.other_cpu_percent.value_or(0), result.on_gpu() ? "may be" : "is"),
         fmt::format("stop them{}", result.on_gpu() ? "" : ", or choose idle cores with --device cpu:CORES")});
  }
  if (telemetry.steal_percent > kBusyPercent / 2) {
    result.warnings.push_back({fmt::format("the hypervisor took {:.0f}% of these cores for other guests",
                                           telemetry.steal_percent.value_or(0)),
                               "use --repeat, or an instance with dedicated cores"});
  }
  if (telemetry.cpu_throttled_percent > kThrottledPercent) {
    result.warnings.push_back({fmt::format("the control group ran out of its CPU quota in {:.0f}% of its periods",
                                           telemetry.cpu_throttled_percent.value_or(0)),
                               "raise the CPU limit, or lower --threads and --decode-threads"});
  }
}

}  // namespace

TelemetrySample blend_samples(std::span<const TelemetrySample> samples) {
  if (samples.empty()) return {};
  TelemetrySample blend = samples.front();
  for (const TelemetrySample& sample : samples.subspan(1)) {
    blend.seconds += sample.seconds;
    add_reasons(blend, sample);
  }
  for (const auto reading : kReadings) {
    double total = 0;
    double seconds = 0;
    for (const TelemetrySample& sample : samples) {
      const std::optional<double>& value = sample.*reading;
      total += value.value_or(0) * sample.seconds;
      seconds += value ? sample.seconds : 0;
    }
    blend.*reading = seconds > 0 ? std::optional(total / seconds) : std::nullopt;
  }
  return blend;
}

void append_telemetry(Telemetry& job, const Telemetry& rank) {
  add_reasons(job, rank);
  job.series.insert(job.series.end(), rank.series.begin(), rank.series.end());
}

void conclude_telemetry(Result& result) {
  warn_of_lost_cpu(result);
  warn_of_throttled_gpus(result);
  Telemetry& telemetry = result.telemetry;
  telemetry.watts = result.on_gpu() ? telemetry.gpu_watts : telemetry.cpu_watts;
  if (!telemetry.watts) return;
  const auto& gpu = result.ranks.front().gpu;
  telemetry.watts_of = "the whole CPU packages and their memory";
  if (gpu)
    telemetry.watts_of =
        gpu->is_mig_instance() || gpu->mig_enabled ? "the whole board, with its other slices" : "the GPU boards";
  if (result.settings.computes() && result.throughput && *telemetry.watts > 0) {
    telemetry.samples_per_joule = result.throughput->value / *telemetry.watts;
  }
}

}  // namespace gradmark
