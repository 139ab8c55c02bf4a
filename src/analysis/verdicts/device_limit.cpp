#include "analysis/verdicts/device_limit.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"

namespace gradmark {
namespace {

// A pass that reaches this share of a peak is held back by it, whatever the other peak is.
constexpr double kNearPeak = 0.5;
// One that reaches less of both is held back by neither.
constexpr double kFarFromPeak = 0.1;

// Prefill or token decoding, whichever takes more of a round.
struct LongerPhase {
  bool is_prefill = false;
  double share_of_time = 0;
  // Of one pass through the weights.
  double seconds = 0;
  double share_of_flops = 0;
};

LongerPhase longer_phase(const Result& result) {
  const double prompt = result.settings.serving.prompt_tokens.value_or(1);
  const double later = result.settings.serving.new_tokens.value_or(1) - 1;
  const double first_ms = result.generation.first_token_mean_ms.value_or(0);
  const double next_ms = result.generation.inter_token_mean_ms.value_or(0);
  const double round_ms = first_ms + later * next_ms;
  if (first_ms > later * next_ms) return {true, first_ms / round_ms, first_ms / 1000, prompt / (prompt + later)};
  return {false, later * next_ms / round_ms, next_ms / 1000, 1 / (prompt + later)};
}

Bottleneck profiled_limit(const Profile& profile) {
  const bool by_memory = profile.memory_share > profile.arithmetic_share;
  const std::string why = fmt::format("{} of the profiled step is in layers bound by {}",
                                      format_percent(std::max(profile.memory_share, profile.arithmetic_share)),
                                      by_memory ? "memory" : "arithmetic");
  if (!by_memory) return {BottleneckKind::kCompute, why};
  return {BottleneckKind::kMemory, why, "raise --batch, use a 16-bit --precision, or use a device with faster memory"};
}

Bottleneck generation_limit(const Result& result, const LongerPhase& phase) {
  const Case& settings = result.settings;
  const std::string what = fmt::format("{} takes {} of the time", phase.is_prefill ? "prefill" : "token decoding",
                                       format_percent(phase.share_of_time));
  Bottleneck unknown{std::nullopt, what + ", and the device's peaks are not known", "--profile measures them"};
  if (!result.peak.flops_per_second || !result.model.flops_per_sample || !result.model.parameters) return unknown;
  const double flops = *result.model.flops_per_sample * settings.batch.value_or(1) *
                       settings.serving.new_tokens.value_or(1) * phase.share_of_flops;
  const double of_arithmetic = flops / phase.seconds / (*result.peak.flops_per_second / settings.ranks.value_or(1));
  const std::string arithmetic = fmt::format("{} of the peak FLOP/s", format_percent(of_arithmetic));
  Bottleneck by_arithmetic{BottleneckKind::kCompute, fmt::format("{}, at {}", what, arithmetic)};
  const std::optional<double>& bandwidth = result.peak.memory_bytes_per_second;
  if (result.experts.imbalance && of_arithmetic < kNearPeak)
    return {std::nullopt, fmt::format("{}, at {}; the bytes that its experts read are not counted", what, arithmetic)};
  if (!bandwidth || result.experts.imbalance) return of_arithmetic >= kNearPeak ? by_arithmetic : unknown;

  const double bytes =
      static_cast<double>(*result.model.parameters) * activation_bytes(settings.precision.value_or(Precision::kFp32));
  const double of_memory = bytes / phase.seconds / *bandwidth;
  const std::string why =
      fmt::format("{}, and each pass reads {} of weights in {}: {} of the memory's bandwidth, and {}", what,
                  format_bytes(bytes), format_seconds(phase.seconds), format_percent(of_memory), arithmetic);
  if (std::max(of_memory, of_arithmetic) < kFarFromPeak)
    return {BottleneckKind::kHost, why + ", so the time goes to launching small kernels", "raise --concurrency"};
  if (of_arithmetic > of_memory) return by_arithmetic;
  return {BottleneckKind::kMemory, why,
          "raise --concurrency, use a 16-bit --precision, or use a device with faster memory"};
}

}  // namespace

std::optional<Bottleneck> device_bottleneck(const Result& result) {
  const bool is_profiled = result.profile && result.profile->arithmetic_share + result.profile->memory_share > 0;
  if (result.generation.first_token_mean_ms > 0) {
    // The profile is of the prefill alone.
    const LongerPhase phase = longer_phase(result);
    if (!phase.is_prefill || !is_profiled) return generation_limit(result, phase);
  }
  if (!is_profiled || !result.profile) return std::nullopt;
  return profiled_limit(*result.profile);
}

}  // namespace gradmark
