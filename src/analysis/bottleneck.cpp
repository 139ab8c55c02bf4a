#include "analysis/bottleneck.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/rate.h"
#include "base/units.h"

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
  if (!result.settings.no_decode) {
    why += fmt::format("the decoders were idle {} of the time, ",
                       format_percent(1 - result.input.decoders_busy.value_or(0)));
  }
  why += "reads gave " + rate_text(megabytes);
  if (const auto factor = shortfall(result)) why += fmt::format(" of the {} needed", rate_text(megabytes * *factor));
  return {BottleneckKind::kStorage, why,
          result.input.format == "images"
              ? "pack the images into shards with `gradmark data convert`, raise --read-threads, or use faster storage"
              : "use faster storage or a local copy; on network storage, try more --read-threads"};
}

Bottleneck decode_bound(const Result& result) {
  const double rate = rate_of(result);
  const int threads = result.settings.decode_threads.value_or(1);
  std::string why = fmt::format("{}{} {} busy {} of the time and gave {} images/s", waited(result),
                                format_count(threads, "decoder"), threads == 1 ? "was" : "were",
                                format_percent(result.input.decoders_busy.value_or(0)), format_figure(rate));
  if (const auto factor = shortfall(result)) why += fmt::format(" of the {} needed", format_figure(rate * *factor));
  return {BottleneckKind::kDecode, why, "give it more cores and --decode-threads, or store smaller images"};
}

// Nothing if every stage had time to spare.
std::optional<Bottleneck> input_bound(const Result& result) {
  const InputFacts& input = result.input;
  // The shares are means over the ranks, and in lockstep they may be all of one rank's making.
  const int ranks = result.settings.in_lockstep() ? result.settings.ranks.value_or(1) : 1;
  const double starved = ranks * input.decoders_starved.value_or(0);
  const double busy = ranks * input.decoders_busy.value_or(0);
  if (busy >= kDecodersLoaded && starved <= kStarved * (starved + busy)) return decode_bound(result);
  if (starved < kInputMatters) return std::nullopt;
  if (input.readers_reading >= input.readers_parsing) return storage_bound(result);
  return Bottleneck{BottleneckKind::kDecode,
                    fmt::format("{}the readers spent {} of the time inflating and parsing records and only {} reading",
                                waited(result), format_percent(input.readers_parsing.value_or(0)),
                                format_percent(input.readers_reading.value_or(0))),
                    "store the shards uncompressed, or give it more cores and --read-threads"};
}

Bottleneck hand_over_bound(const Result& result) {
  return {BottleneckKind::kHost,
          fmt::format("{}the decoders were busy only {} of the time and short of records for {}, so the time went on "
                      "starting the input or on threads waiting for a core",
                      waited(result), format_percent(result.input.decoders_busy.value_or(0)),
                      format_percent(result.input.decoders_starved.value_or(0))),
          "run for longer, raise --batch, or stop what else runs on these cores"};
}

Bottleneck network_bound(const Result& result, double share) {
  const Communication& link = result.communication;
  std::string why =
      fmt::format("every rank waited for the all-reduce {} of the time; a step exchanges {}", format_percent(share),
                  format_bytes(static_cast<double>(link.bytes_per_step.value_or(0))));
  if (link.bus_bytes_per_second)
    why += fmt::format(" at a bus bandwidth of {}/s", format_bytes(*link.bus_bytes_per_second));
  return {BottleneckKind::kNetwork, why,
          "use a faster link (--interface chooses one), a larger --batch, or --gradient-precision bf16"};
}

Bottleneck host_bound(const Result& result) {
  const bool can_capture = result.queue.captured == false && result.settings.ranks == 1;
  return {BottleneckKind::kHost,
          fmt::format("for {} of the time, the GPU finished its work as fast as the CPU could launch it",
                      format_percent(result.queue.starved_share.value_or(0))),
          fmt::format("raise --batch{}, or use a faster CPU", can_capture ? ", try --engine tuned" : "")};
}

Bottleneck compute_bound(const Result& result) {
  if (!result.settings.reads_data())
    return {BottleneckKind::kCompute, "the input is synthetic, so storage and decoding were not tested"};
  std::string why =
      fmt::format("no storage bottleneck; the model waited for input {} of the time, at {} read",
                  format_percent(input_share(result)), rate_text(result.storage.read_mb_per_second.value_or(0)));
  const auto fetched = result.storage.bytes_from_device;
  const bool cached = result.storage.cache == Cache::kWarm || (fetched && 2 * *fetched < result.storage.bytes_read);
  if (!cached) return {BottleneckKind::kCompute, why};
  return {BottleneckKind::kCompute, why + " from the page cache", "to test the storage itself, use --cache cold"};
}

}  // namespace

Bottleneck find_bottleneck(const Result& result) {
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
  return result.queue.starved_share >= kHostMatters ? host_bound(result) : compute_bound(result);
}

void name_straggler(Result& result) {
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
  result.warnings.push_back(fmt::format(
      "rank {} on {} ({}) is a straggler: its own work takes {} a step, and the others' {}; look for {} there",
      rank->rank, rank->host, rank->device, format_seconds(slowest), format_seconds(usual),
      rank->input_wait / static_cast<double>(rank->steps) > (slowest - usual) / 2 ? "slow input"
                                                                                  : "throttling or other processes"));
}

}  // namespace gradmark
