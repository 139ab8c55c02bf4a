#include "analysis/verdicts/serving_limit.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"

namespace gradmark {
namespace {

// Shares of the window.
constexpr double kCacheWaitMatters = 0.1;
constexpr double kMostlyIdle = 0.5;
// Of the busy time.
constexpr double kHostTimeMatters = 0.3;
// A step that reaches less of both peaks is held back by neither.
constexpr double kFarFromBothPeaks = 0.25;

std::optional<double> share_of_peak(const std::optional<double>& rate, const std::optional<double>& peak) {
  return rate && peak > 0 ? std::optional(*rate / peak.value_or(1)) : std::nullopt;
}

std::string arithmetic_text(const std::optional<double>& share) {
  return share ? format_percent(*share) + " of the peak FLOP/s" : "an unknown share of the peak FLOP/s";
}

Bottleneck decode_limit(const Result& result, double share_of_time) {
  const Batching& work = result.batching;
  const auto of_arithmetic = share_of_peak(work.decode_flops_per_second, result.peak.flops_per_second);
  const std::string what = fmt::format("decode takes {} of the busy time", format_percent(share_of_time));
  if (!work.bandwidth_share) return {std::nullopt, what + ", and the memory's bandwidth is not known"};
  const std::string why =
      fmt::format("{}, and reads {}/s of weights and KV cache: {} of the measured memory bandwidth, at {}", what,
                  format_bytes(work.decode_bytes_per_second.value_or(0)), format_percent(*work.bandwidth_share),
                  arithmetic_text(of_arithmetic));
  if (of_arithmetic && std::max(of_arithmetic, work.bandwidth_share) < kFarFromBothPeaks)
    return {BottleneckKind::kHost, why + ", so the time goes to launching small kernels", "serve more users at once"};
  if (of_arithmetic > work.bandwidth_share)
    return {BottleneckKind::kCompute, why, "use a lower --precision, or a device with more FLOP/s"};
  return {BottleneckKind::kMemory, why,
          result.settings.serving.quantize == Quantize::kInt4
              ? "serve more users at once, or use a device with faster memory"
              : "serve more users at once, --quantize the weights further, or use a device with faster memory"};
}

Bottleneck serving_limit(const Result& result) {
  const Batching& work = result.batching;
  const double prefill = work.prefill_share.value_or(0);
  const double decode = work.decode_share.value_or(0);
  const double host = work.host_share.value_or(0);
  const double busy = prefill + decode + host;
  if (work.cache_full_share > kCacheWaitMatters) {
    return {BottleneckKind::kKvCache,
            fmt::format("requests waited for room in the KV cache of {} for {} of the time",
                        format_count(work.cache_tokens.value_or(0), "token"),
                        format_percent(work.cache_full_share.value_or(0))),
            "raise --kv-cache, --quantize the weights, or use a device with more memory"};
  }
  if (result.settings.serving.rate && busy < kMostlyIdle)
    return {std::nullopt, fmt::format("the server is idle for {} of the time", format_percent(1 - busy)),
            "raise --rate"};
  if (host > kHostTimeMatters * busy) {
    return {BottleneckKind::kHost,
            fmt::format("{} of the busy time goes on the host, between the steps", format_percent(host / busy)),
            "use a faster CPU core; the model is too small to keep this device busy"};
  }
  if (decode > prefill) return decode_limit(result, decode / busy);
  return {BottleneckKind::kCompute,
          fmt::format("prefill takes {} of the busy time, at {}", format_percent(prefill / busy),
                      arithmetic_text(share_of_peak(work.prefill_flops_per_second, result.peak.flops_per_second))),
          "use a lower --precision, or a device with more FLOP/s"};
}

}  // namespace

void conclude_batching(Result& result) {
  Batching& work = result.batching;
  if (!work.host_share) return;
  work.bandwidth_share = share_of_peak(work.decode_bytes_per_second, result.peak.memory_bytes_per_second);
  result.bottleneck = serving_limit(result);
}

}  // namespace gradmark
