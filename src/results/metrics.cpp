#include "results/metrics.h"

#include <fmt/format.h>
#include "base/json/fields.h"

namespace gradmark {
namespace {

template <class Number>
MetricField metric_field(const char* key, std::optional<Number>& (*member)(Result&)) {
  const auto value_in = [member](const Result& result) -> const auto& { return member(const_cast<Result&>(result)); };
  return {key,
          std::is_integral_v<Number>,
          [value_in](const Result& result) { return std::optional<double>(value_in(result)); },
          [member](Result& result, std::optional<double> value) { member(result) = value; },
          [value_in](const Result& result) { return Json(value_in(result)); },
          [member](Result& result, const Json& object, const char* name) { read_field(object, name, member(result)); }};
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): a member's path cannot be put in parentheses.
#define AT(path) metric_field(#path, +[](Result& result) -> auto& { return result.path; })

std::vector<Metric> make_metrics() {
  using enum Unit;
  using enum Better;
  using enum Merge;
  using enum Topic;
  // In the order of columns.
  return {
      {AT(samples), "samples", kNumber, kNeither, kDerived, kElsewhere, kNoLine},
      {AT(seconds), "timed", kSeconds, kNeither, kDerived, kElsewhere, kNoLine},
      {AT(window.steps), "timed steps", kNumber, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(window.warmup_steps), "warm-up steps", kNumber, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(window.warmup_seconds), "warm-up", kSeconds, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(window.first_step_seconds), "time to first step", kSeconds, kLower, kRankZero, kCompute, kNoLine},
      {AT(emulation.accelerator_utilization), "utilisation", kShare, kHigher, kMean, kStorage,
       kWithdrawn | kColumn | kNoLine},
      {AT(accuracy.top1), "top-1", kShare, kHigher, kDerived, kCompute, kColumn | kNoLine},
      {AT(accuracy.top5), "top-5", kShare, kHigher, kDerived, kCompute, kNoLine},
      {AT(learning.seconds_to_accuracy), "to accuracy", kSeconds, kLower, kRankZero, kCompute,
       kWithdrawn | kColumn | kNoLine},
      {AT(learning.scoring_seconds), "scoring", kSeconds, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(learning.held_out), "held-out images", kNumber, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(latency_ms.p50), "latency p50", kMilliseconds, kLower, kRankZero, kLatency, kWithdrawn | kColumn | kNoLine},
      {AT(latency_ms.p90), "latency p90", kMilliseconds, kLower, kRankZero, kLatency, kWithdrawn | kColumn | kNoLine},
      {AT(latency_ms.p95), "latency p95", kMilliseconds, kLower, kRankZero, kLatency, kWithdrawn | kNoLine},
      {AT(latency_ms.p99), "latency p99", kMilliseconds, kLower, kRankZero, kLatency, kWithdrawn | kColumn | kNoLine},
      {AT(generation.first_token_mean_ms), "TTFT mean", kMilliseconds, kLower, kRankZero, kGeneration,
       kWithdrawn | kColumn},
      {AT(generation.first_token_ms.p50), "TTFT p50", kMilliseconds, kLower, kRankZero, kGeneration,
       kWithdrawn | kColumn},
      {AT(generation.first_token_ms.p90), "TTFT p90", kMilliseconds, kLower, kRankZero, kGeneration,
       kWithdrawn | kColumn},
      {AT(generation.first_token_ms.p95), "TTFT p95", kMilliseconds, kLower, kRankZero, kGeneration, kWithdrawn},
      {AT(generation.first_token_ms.p99), "TTFT p99", kMilliseconds, kLower, kRankZero, kGeneration, kWithdrawn},
      {AT(generation.inter_token_mean_ms), "ITL mean", kMilliseconds, kLower, kRankZero, kGeneration, kWithdrawn},
      {AT(generation.inter_token_ms.p50), "ITL p50", kMilliseconds, kLower, kRankZero, kGeneration,
       kWithdrawn | kColumn},
      {AT(generation.inter_token_ms.p90), "ITL p90", kMilliseconds, kLower, kRankZero, kGeneration, kWithdrawn},
      {AT(generation.inter_token_ms.p95), "ITL p95", kMilliseconds, kLower, kRankZero, kGeneration, kWithdrawn},
      {AT(generation.inter_token_ms.p99), "ITL p99", kMilliseconds, kLower, kRankZero, kGeneration,
       kWithdrawn | kColumn},
      {AT(serving.rate), "requests/s", kNumber, kHigher, kRankZero, kLatency, kWithdrawn | kNoLine},
      {AT(serving.mean_batch), "mean batch", kNumber, kNeither, kRankZero, kLatency, kNoLine},
      {AT(serving.busy_share), "server busy", kShare, kNeither, kRankZero, kLatency, kNoLine},
      {AT(cost.per_hour), "cost an hour", kMoney, kLower, kDerived, kElsewhere, kNoLine},
      {AT(cost.per_million_samples), "cost a million", kMoney, kLower, kDerived, kElsewhere,
       kWithdrawn | kColumn | kNoLine},
      {AT(storage.read_mb_per_second), "read rate", kMegabytesPerSecond, kHigher, kDerived, kStorage,
       kColumn | kNoLine},
      {AT(storage.read_latency_ms.p50), "read time p50", kMilliseconds, kLower, kRankZero, kStorage, kNoLine},
      {AT(storage.read_latency_ms.p90), "read time p90", kMilliseconds, kLower, kRankZero, kStorage, kNoLine},
      {AT(storage.read_latency_ms.p95), "read time p95", kMilliseconds, kLower, kRankZero, kStorage, kNoLine},
      {AT(storage.read_latency_ms.p99), "read time p99", kMilliseconds, kLower, kRankZero, kStorage, kNoLine},
      {AT(storage.bytes_read), "read", kBytes, kNeither, kSum, kStorage, kNoLine},
      {AT(storage.distinct_bytes_read), "read once", kBytes, kNeither, kSum, kElsewhere, kNoLine},
      {AT(storage.bytes_from_device), "fetched from storage", kBytes, kNeither, kSum, kStorage, kNoLine},
      {AT(storage.cached_before), "cached at the start", kShare, kNeither, kRankZero, kStorage, kNoLine},
      {AT(input.files), "files", kNumber, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(input.left_out_files), "files left out", kNumber, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(input.skipped_damaged), "damaged records", kNumber, kLower, kSum, kElsewhere, kNoLine},
      {AT(input.readers_reading), "readers reading", kShare, kNeither, kMean, kElsewhere, kNoLine},
      {AT(input.readers_parsing), "readers parsing", kShare, kNeither, kMean, kElsewhere, kNoLine},
      {AT(input.decoders_busy), "decoders busy", kShare, kNeither, kMean, kStorage, kNoLine},
      {AT(input.gpu_decoder_busy), "GPU decoder busy", kShare, kNeither, kMean, kStorage, kNoLine},
      {AT(input.decoded_on_gpu), "decoded on the GPU", kShare, kNeither, kMean, kStorage},
      {AT(input.decoders_starved), "decoders starved", kShare, kNeither, kMean, kElsewhere, kNoLine},
      {AT(communication.bytes_per_step), "gradients a step", kBytes, kNeither, kRankZero, kExchange, kNoLine},
      {AT(communication.exposed_seconds), "exposed communication", kSeconds, kLower, kRankZero, kExchange, kNoLine},
      {AT(communication.bus_bytes_per_second), "bus bandwidth", kBytesPerSecond, kHigher, kRankZero, kExchange,
       kNoLine},
      {AT(communication.latency_seconds), "all-reduce latency", kSeconds, kLower, kRankZero, kExchange, kNoLine},
      {AT(flops_per_second), "achieved", kFlopsPerSecond, kHigher, kDerived, kCompute, kWithdrawn | kNoLine},
      {AT(peak.flops_per_second), "peak", kFlopsPerSecond, kHigher, kSum, kCompute, kNoLine},
      {AT(peak.share), "MFU", kShare, kHigher, kDerived, kCompute, kWithdrawn | kColumn | kNoLine},
      {AT(peak.memory_bytes_per_second), "memory bandwidth", kBytesPerSecond, kHigher, kRankZero, kCompute, kNoLine},
      {AT(arithmetic_error), "arithmetic error", kNumber, kLower, kMax, kElsewhere, kNoLine},
      {AT(queue.busy_share), "GPU queue busy", kShare, kHigher, kMean, kElsewhere, kNoLine},
      {AT(queue.starved_share), "GPU waiting for launches", kShare, kLower, kMax, kElsewhere, kNoLine},
      {AT(loss_scaling.scale), "loss scale", kNumber, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(loss_scaling.skipped_steps), "skipped steps", kNumber, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(loss_scaling.skipped_untimed_steps), "skipped untimed steps", kNumber, kNeither, kRankZero, kElsewhere,
       kNoLine},
      {AT(time_share.compute), "time computing", kShare, kHigher, kDerived, kElsewhere, kNoLine},
      {AT(time_share.input), "time waiting for input", kShare, kLower, kDerived, kElsewhere, kNoLine},
      {AT(time_share.communication), "time waiting for ranks", kShare, kLower, kDerived, kElsewhere, kNoLine},
      {AT(sharing.tenants), "tenants", kNumber, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(sharing.slowdown), "slowdown", kRatio, kLower, kDerived, kElsewhere, kNoLine},
      {AT(sharing.total), "all tenants' throughput", kNumber, kHigher, kDerived, kElsewhere, kNoLine},
      {AT(sharing.baseline), "whole device's throughput", kNumber, kNeither, kDerived, kElsewhere, kNoLine},
      {AT(sharing.gain), "gain", kRatio, kHigher, kDerived, kElsewhere, kNoLine},
      {AT(telemetry.watts), "power", kWatts, kLower, kDerived, kElsewhere, kColumn | kNoLine},
      {AT(telemetry.samples_per_joule), "a joule", kNumber, kHigher, kDerived, kElsewhere,
       kWithdrawn | kColumn | kNoLine},
      {AT(telemetry.cpu_percent), "CPU", kPercent, kNeither, kMean, kElsewhere, kNoLine},
      {AT(telemetry.other_cpu_percent), "others' CPU", kPercent, kLower, kMean, kElsewhere, kNoLine},
      {AT(telemetry.steal_percent), "CPU steal", kPercent, kLower, kMean, kElsewhere, kNoLine},
      {AT(telemetry.cpu_throttled_percent), "CPU throttled", kPercent, kLower, kMean, kElsewhere, kNoLine},
      {AT(telemetry.cpu_watts), "CPU power", kWatts, kLower, kSumOfHosts, kElsewhere, kNoLine},
      {AT(telemetry.disk_read_mb_per_second), "disk reads", kMegabytesPerSecond, kNeither, kSumOfHosts, kElsewhere,
       kNoLine},
      {AT(telemetry.disk_write_mb_per_second), "disk writes", kMegabytesPerSecond, kNeither, kSumOfHosts, kElsewhere,
       kNoLine},
      {AT(telemetry.network_in_mb_per_second), "network in", kMegabytesPerSecond, kNeither, kSumOfHosts, kElsewhere,
       kNoLine},
      {AT(telemetry.network_out_mb_per_second), "network out", kMegabytesPerSecond, kNeither, kSumOfHosts, kElsewhere,
       kNoLine},
      {AT(telemetry.gpu_percent), "GPU busy", kPercent, kHigher, kMean, kElsewhere, kNoLine},
      {AT(telemetry.gpu_sm_percent), "SM activity", kPercent, kHigher, kMean, kElsewhere, kNoLine},
      {AT(telemetry.gpu_tensor_percent), "tensor cores", kPercent, kHigher, kMean, kElsewhere, kNoLine},
      {AT(telemetry.gpu_memory_bytes), "GPU memory in use", kBytes, kNeither, kMean, kElsewhere, kNoLine},
      {AT(telemetry.gpu_watts), "GPU power", kWatts, kLower, kSumOfBoards, kElsewhere, kNoLine},
      {AT(telemetry.gpu_sm_mhz), "SM clock", kMegahertz, kHigher, kMean, kElsewhere, kNoLine},
      {AT(telemetry.gpu_memory_mhz), "memory clock", kMegahertz, kHigher, kMean, kElsewhere, kNoLine},
      {AT(telemetry.gpu_celsius), "GPU temperature", kCelsius, kLower, kMean, kElsewhere, kNoLine},
      {AT(telemetry.gpu_throttled_percent), "GPU throttled", kPercent, kLower, kMean, kElsewhere, kNoLine},
      {AT(telemetry.sampler_percent), "telemetry's own CPU", kPercent, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(memory.device_peak_bytes), "GPU memory", kBytes, kLower, kMax, kCompute, kColumn | kNoLine},
      {AT(memory.device_estimated_bytes), "estimated GPU memory", kBytes, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(memory.peak_bytes), "memory", kBytes, kLower, kMax, kCompute, kColumn | kNoLine},
      {AT(memory.estimated_bytes), "estimated memory", kBytes, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(throughput_per_rank), "for each rank", kNumber, kHigher, kDerived, kExchange, kWithdrawn | kNoLine},
      {AT(communication.sent_bytes_per_step), "sent by a rank a step", kBytes, kLower, kRankZero, kExchange, kNoLine},
      {AT(experts.imbalance), "busiest expert over the mean", kRatio, kLower, kMean, kCompute, kNoLine},
      {AT(experts.idle_share), "idle experts", kShare, kLower, kMean, kCompute, kNoLine},
      {AT(generation.tpot_mean_ms), "TPOT mean", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn},
      {AT(generation.tpot_ms.p50), "TPOT p50", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn | kColumn},
      {AT(generation.tpot_ms.p90), "TPOT p90", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn},
      {AT(generation.tpot_ms.p95), "TPOT p95", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn},
      {AT(generation.tpot_ms.p99), "TPOT p99", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn | kColumn},
      {AT(generation.request_mean_ms), "E2E mean", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn},
      {AT(generation.request_ms.p50), "E2E p50", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn},
      {AT(generation.request_ms.p90), "E2E p90", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn},
      {AT(generation.request_ms.p95), "E2E p95", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn},
      {AT(generation.request_ms.p99), "E2E p99", kMilliseconds, kLower, kRankZero, kRequests, kWithdrawn},
      {AT(generation.send_lag_ms.p50), "send lag p50", kMilliseconds, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(generation.send_lag_ms.p90), "send lag p90", kMilliseconds, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(generation.send_lag_ms.p95), "send lag p95", kMilliseconds, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(generation.send_lag_ms.p99), "send lag p99", kMilliseconds, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(generation.requests), "requests", kNumber, kNeither, kRankZero, kRequests, kNoLine},
      {AT(generation.failed), "failed requests", kNumber, kLower, kRankZero, kRequests, kColumn | kNoLine},
      {AT(generation.goodput), "goodput", kNumber, kHigher, kRankZero, kRequests, kWithdrawn | kColumn | kNoLine},
      {AT(generation.prompt_tokens), "tokens in prompts", kNumber, kNeither, kRankZero, kRequests, kNoLine},
      {AT(generation.new_tokens), "tokens generated", kNumber, kNeither, kRankZero, kRequests, kNoLine},
      {AT(generation.cached_tokens), "cached tokens", kNumber, kNeither, kRankZero, kRequests, kNoLine},
      {AT(generation.resent), "requests sent again", kNumber, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(generation.client_cpu_share), "client's CPU", kShare, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(serving.capacity), "requests/s when saturated", kNumber, kHigher, kRankZero, kLatency, kWithdrawn | kNoLine},
      {AT(batching.prefill_share), "time in prefill", kShare, kNeither, kRankZero, kBatching, kNoLine},
      {AT(batching.decode_share), "time in decode", kShare, kNeither, kRankZero, kBatching, kNoLine},
      {AT(batching.host_share), "time on the host", kShare, kLower, kRankZero, kBatching, kNoLine},
      {AT(batching.prefill_tokens_per_second), "prefill tokens/s", kNumber, kHigher, kRankZero, kBatching,
       kWithdrawn | kNoLine},
      {AT(batching.prefill_flops_per_second), "prefill arithmetic", kFlopsPerSecond, kHigher, kRankZero, kElsewhere,
       kWithdrawn | kNoLine},
      {AT(batching.decode_tokens_per_second), "decode tokens/s", kNumber, kHigher, kRankZero, kBatching,
       kWithdrawn | kNoLine},
      {AT(batching.decode_flops_per_second), "decode arithmetic", kFlopsPerSecond, kHigher, kRankZero, kElsewhere,
       kWithdrawn | kNoLine},
      {AT(batching.decode_bytes_per_second), "read in decode", kBytesPerSecond, kHigher, kRankZero, kBatching,
       kWithdrawn | kNoLine},
      {AT(batching.bandwidth_share), "MBU", kShare, kHigher, kDerived, kBatching, kWithdrawn | kNoLine},
      {AT(batching.cache_full_share), "KV cache full", kShare, kLower, kRankZero, kBatching, kNoLine},
      {AT(batching.batch_full_share), "batch full", kShare, kLower, kRankZero, kBatching, kNoLine},
      {AT(batching.weight_bytes), "size of the weights", kBytes, kNeither, kRankZero, kBatching, kNoLine},
      {AT(batching.cache_bytes), "size of the KV cache", kBytes, kNeither, kRankZero, kBatching, kNoLine},
      {AT(batching.cache_tokens), "tokens in the KV cache", kNumber, kNeither, kRankZero, kElsewhere, kNoLine},
      {AT(quantization.perplexity), "perplexity", kNumber, kLower, kRankZero, kBatching,
       kWithdrawn | kColumn | kNoLine},
      {AT(quantization.unquantized_perplexity), "unquantised perplexity", kNumber, kNeither, kRankZero, kBatching,
       kWithdrawn | kNoLine},
      {AT(storage.requests), "storage requests", kNumber, kNeither, kSum, kElsewhere, kNoLine},
      {AT(storage.requests_per_second), "storage requests/s", kNumber, kHigher, kSum, kStorage},
      {AT(storage.retries), "retries", kNumber, kLower, kSum, kStorage},
      {AT(storage.first_byte_ms.p50), "time to first byte p50", kMilliseconds, kLower, kRankZero, kStorage},
      {AT(storage.first_byte_ms.p90), "time to first byte p90", kMilliseconds, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(storage.first_byte_ms.p95), "time to first byte p95", kMilliseconds, kLower, kRankZero, kElsewhere, kNoLine},
      {AT(storage.first_byte_ms.p99), "time to first byte p99", kMilliseconds, kLower, kRankZero, kStorage},
  };
}

#undef AT

}  // namespace

const std::vector<Metric>& metrics() {
  static const std::vector<Metric> all = make_metrics();
  return all;
}

const Metric& metric_at(std::string_view key) {
  const auto found = std::ranges::find_if(metrics(), [&](const Metric& metric) { return metric.field.key == key; });
  if (found == metrics().end()) throw Error(fmt::format("there is no metric {}", key));
  return *found;
}

}  // namespace gradmark
