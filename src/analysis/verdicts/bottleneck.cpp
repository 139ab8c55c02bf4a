#include "analysis/verdicts/bottleneck.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/statistics/rate.h"
#include "analysis/verdicts/device_limit.h"
#include "analysis/verdicts/storage_evidence.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

// Shares of the window. Waits below these are not what limits a run.
constexpr double kInputMatters = 0.05;
constexpr double kNetworkMatters = 0.15;
constexpr double kHandOverMatters = 0.15;
constexpr double kHostMatters = 0.5;
// Decoders that keep up with the storage go hungry; those that do not, never do.
constexpr double kStarved = 0.15;
// Decoders that are less busy than this could give twice what they did.
constexpr double kDecodersLoaded = 0.5;
// It takes whole batches, so it is idle whenever any earlier stage is the slower one.
constexpr double kGpuDecoderLoaded = 0.9;
// Records come from the readers in turn, so one busy reader of four can hold up the rest.
constexpr double kReadersLoaded = 0.25;
constexpr double kStragglerRatio = 1.15;

std::string rate_text(double megabytes) { return format_bytes(megabytes * 1e6) + "/s"; }

double input_share(const Result& result) { return result.time_share.input.value_or(0); }

// The factor by which the input would have to speed up for nobody to wait for it. `data bench` has no such need.
std::optional<double> shortfall(const Result& result) {
  if (result.settings.mode == Mode::kData) return std::nullopt;
  return 1 / std::max(1e-6, result.time_share.compute.value_or(1));
}

std::string waited(const Result& result) {
  if (result.settings.mode == Mode::kData) return "";
  return fmt::format("the model waited {} of the time, ", format_percent(input_share(result)));
}

Bottleneck storage_bound(const Result& result) {
  const double megabytes = result.storage.read_mb_per_second.value_or(0);
  std::string why = waited(result);
  if (!result.settings.input.no_decode) {
    why += fmt::format("the JPEG decoders were idle {} of the time, ",
                       format_percent(1 - result.input.decoders_busy.value_or(0)));
  }
  why += "reads gave " + rate_text(megabytes);
  if (const auto factor = shortfall(result)) why += fmt::format(" of the {} needed", rate_text(megabytes * *factor));
  if (read_from_cache(result)) {
    return {BottleneckKind::kStorage, fmt::format("{}, though {}", why, why_storage_untested(result).value_or("")),
            "give it more cores and --read-threads; to test the storage itself, use --cache cold"};
  }
  return {BottleneckKind::kStorage, why,
          result.input.format == "images"
              ? "pack the images into shards with `gradmark data convert`, raise --read-threads, or use faster storage"
              : "use faster storage or a local copy; on network storage, try more --read-threads"};
}

Bottleneck decode_bound(const Result& result) {
  const double rate = rate_of(result);
  const int threads = result.settings.input.decode_threads.value_or(1);
  std::string why = fmt::format("{}{} {} busy {} of the time and gave {} images/s", waited(result),
                                format_count(threads, "JPEG decoder"), threads == 1 ? "was" : "were",
                                format_percent(result.input.decoders_busy.value_or(0)), format_figure(rate));
  if (const auto factor = shortfall(result)) why += fmt::format(" of the {} needed", format_figure(rate * *factor));
  return {BottleneckKind::kDecode, why, "give it more cores and --decode-threads, or store smaller images"};
}

Bottleneck gpu_decode_bound(const Result& result) {
  const double rate = rate_of(result);
  std::string why = fmt::format("{}the GPU's JPEG decoder was busy {} of the time and gave {} images/s", waited(result),
                                format_percent(result.input.gpu_decoder_busy.value_or(0)), format_figure(rate));
  if (const auto factor = shortfall(result)) why += fmt::format(" of the {} needed", format_figure(rate * *factor));
  return {BottleneckKind::kDecode, why, "try --decoder cpu with more cores, or store smaller images"};
}

Bottleneck parsing_bound(const Result& result) {
  const bool inflates = result.input.compressed == true;
  const std::string why =
      fmt::format("{}the readers spent {} of the time {} and parsing records and only {} reading", waited(result),
                  format_percent(result.input.readers_parsing.value_or(0)), inflates ? "inflating" : "checking",
                  format_percent(result.input.readers_reading.value_or(0)));
  if (inflates)
    return {BottleneckKind::kDecode, why, "store the shards uncompressed, or give it more cores and --read-threads"};
  return {BottleneckKind::kHost, why, "give it more cores and --read-threads"};
}

// Nothing if every stage had time to spare.
std::optional<Bottleneck> input_bound(const Result& result) {
  const InputFacts& input = result.input;
  // The shares are means over the ranks, and in lockstep they may be all of one rank's making.
  const int ranks = result.settings.in_lockstep() ? result.settings.ranks.value_or(1) : 1;
  const double starved = ranks * input.decoders_starved.value_or(0);
  const double busy = ranks * input.decoders_busy.value_or(0);
  if (input.gpu_decoder_busy >= kGpuDecoderLoaded) return gpu_decode_bound(result);
  if (!result.settings.input.no_decode && busy >= kDecodersLoaded && starved <= kStarved * (starved + busy))
    return decode_bound(result);
  if (starved < kInputMatters) return std::nullopt;
  if (input.readers_reading >= input.readers_parsing) return storage_bound(result);
  if (ranks * input.readers_parsing.value_or(0) < kReadersLoaded) return std::nullopt;
  return parsing_bound(result);
}

Bottleneck hand_over_bound(const Result& result) {
  const InputFacts& input = result.input;
  std::string stages =
      fmt::format("the readers were busy only {} of the time",
                  format_percent(input.readers_reading.value_or(0) + input.readers_parsing.value_or(0)));
  if (!result.settings.input.no_decode)
    stages += " and the JPEG decoders " + format_percent(input.decoders_busy.value_or(0));
  return {BottleneckKind::kHost,
          fmt::format("{}{}, so the time went on starting the input or on threads waiting for a core", waited(result),
                      stages),
          "run for longer, raise --batch, or stop what else runs on these cores"};
}

Bottleneck network_bound(const Result& result, double share) {
  const Communication& link = result.communication;
  const bool is_sharded = result.settings.exchange.shard > Shard::kNone;
  std::string why = fmt::format("every rank waited for the {} {} of the time; a step exchanges {}",
                                is_sharded ? "other ranks' shards" : "all-reduce", format_percent(share),
                                format_bytes(static_cast<double>(link.bytes_per_step.value_or(0))));
  if (link.bus_bytes_per_second)
    why += fmt::format(" at a bus bandwidth of {}/s", format_bytes(*link.bus_bytes_per_second));
  return {BottleneckKind::kNetwork, why,
          "use a faster link (--interface chooses one), a larger --batch, --accumulate, or --gradient-precision bf16"};
}

Bottleneck host_bound(const Result& result) {
  const bool can_capture = result.queue.captured == false && result.settings.ranks == 1;
  return {
      BottleneckKind::kHost,
      fmt::format(
          "for {} of the time, the GPU was launch-bound: it finished each kernel before the CPU had launched the next",
          format_percent(result.queue.starved_share.value_or(0))),
      fmt::format("raise --batch{}, or use a faster CPU", can_capture ? ", try --engine tuned" : "")};
}

// Adds what the run shows of its input, to a verdict that lies elsewhere.
Bottleneck with_input_evidence(Bottleneck limit, const Result& result) {
  std::string evidence;
  if (!result.settings.reads_data()) {
    evidence = fmt::format("the input is synthetic, so storage {} not tested",
                           result.model.unit == "images/s" ? "and JPEG decoding were" : "was");
  } else if (const auto untested = why_storage_untested(result)) {
    evidence = "storage was not tested, since " + *untested;
    if (!limit.remedy) {
      const bool is_counted = result.storage.bytes_from_device || result.storage.cache != Cache::kCold;
      limit.remedy = fmt::format("to test the storage itself, use {}", is_counted ? "--cache cold" : "--direct-io");
    }
  } else {
    evidence =
        fmt::format("no storage bottleneck at {} read", rate_text(result.storage.read_mb_per_second.value_or(0)));
  }
  limit.why = limit.why ? fmt::format("{}; {}", *limit.why, evidence) : evidence;
  return limit;
}

Bottleneck device_bound(const Result& result) {
  Bottleneck limit = device_bottleneck(result).value_or(Bottleneck{BottleneckKind::kCompute});
  if (!limit.why && result.settings.reads_data())
    limit.why = fmt::format("the model waited for input {} of the time", format_percent(input_share(result)));
  return with_input_evidence(std::move(limit), result);
}

// It goes by the utilisation, so that the verdict and the pass mark agree.
Bottleneck emulated_bound(const Result& result, double utilization) {
  if (utilization >= kPassingUtilization) {
    return with_input_evidence(
        {BottleneckKind::kCompute, "the emulated accelerator set the pace once its first batch had come"}, result);
  }
  const double lost = 1 - utilization;
  // Ranks in lockstep also wait for each other's input.
  if (input_share(result) + result.time_share.communication.value_or(0) >= lost / 2)
    return input_bound(result).value_or(hand_over_bound(result));
  return {
      BottleneckKind::kHost,
      fmt::format(
          "the emulated accelerator was idle {} of the time and waited for input only {}, so its process was held up",
          format_percent(lost), format_percent(input_share(result))),
      "stop what else runs on these cores, or raise --batch"};
}

}  // namespace

Bottleneck find_bottleneck(const Result& result) {
  if (const auto& used = result.emulation.accelerator_utilization) return emulated_bound(result, *used);
  const double network = result.communication.exposed_seconds.value_or(0) / result.seconds.value_or(1);
  // In lockstep, one rank that waits for input holds up them all.
  double input = input_share(result);
  for (const RankFacts& rank : result.ranks) {
    if (result.settings.in_lockstep()) input = std::max(input, rank.input_wait / rank.seconds);
  }
  if (network >= kNetworkMatters && network > input && result.settings.computes())
    return network_bound(result, network);
  if (result.settings.reads_data() && input >= kInputMatters) {
    if (const auto stage = input_bound(result)) return *stage;
    if (input >= kHandOverMatters) return hand_over_bound(result);
  }
  return result.queue.starved_share >= kHostMatters ? host_bound(result) : device_bound(result);
}

void find_straggler(Result& result) {
  // Each rank's own seconds for a step, slowest last.
  std::vector<std::pair<double, const RankFacts*>> paces;
  for (const RankFacts& rank : result.ranks) {
    if (rank.steps > 0)
      paces.emplace_back((rank.seconds - rank.communication_wait) / static_cast<double>(rank.steps), &rank);
  }
  if (paces.size() < 2) return;
  std::ranges::sort(paces);
  const auto [slowest, rank] = paces.back();
  const double usual = paces[(paces.size() - 2) / 2].first;
  if (slowest < kStragglerRatio * usual) return;
  result.communication.straggler = rank->rank;
  result.warnings.push_back(
      {fmt::format("rank {} on {} ({}) is a straggler: its own work takes {} a step, and the others' {}", rank->rank,
                   rank->host, rank->device, format_seconds(slowest), format_seconds(usual)),
       fmt::format("look for {} there", rank->input_wait / static_cast<double>(rank->steps) > (slowest - usual) / 2
                                            ? "slow input"
                                            : "throttling or other processes")});
}

}  // namespace gradmark
