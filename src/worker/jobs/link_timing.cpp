#include "worker/jobs/link_timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/scaling/projection.h"
#include "base/text/units.h"
#include "comm/nccl_log.h"
#include "comm/test_pattern.h"
#include "device/gpu.h"
#include "machine/gpu_monitor.h"
#include "machine/memory.h"
#include "worker/exchange/collective_timing.h"

namespace gradmark {
namespace {

constexpr double kLargestOnGpus = 0x1p33;
// MPI counts elements in an int.
constexpr double kLargestOnHosts = 0x1p31;

void note_transport(Collectives& peers, Measurements& measured) {
  const std::string transport = peers.transport();
  measured.communication.transport = transport;
  if (peers.ranks() == 1) {
    measured.notes.emplace_back("one rank has no link to another, so its all-reduces test only the library");
  } else if (auto warning = tcp_fallback_warning(transport)) {
    measured.warnings.push_back(std::move(*warning));
  }
}

// What every rank has room for, with its library's copies.
size_t largest_size(Collectives& peers, const ResolvedCase& resolved, double most) {
  const int on_this_host = resolved.placement.host.count;
  double bytes = resolved.on_gpu() ? std::min(most, static_cast<double>(free_gpu_memory()) / 3) : most;
  if (resolved.settings.exchange.collectives != Transport::kNccl) {
    const double share = static_cast<double>(available_memory().value_or(0)) / static_cast<double>(on_this_host);
    bytes = std::min({bytes, kLargestOnHosts, share / 4});
  }
  return static_cast<size_t>(peers.all_reduce_host({bytes}, ReduceOp::kMin).get()[0]);
}

void note_wrong_values(const ResolvedCase& resolved, const std::string& from, int64_t count, Measurements& measured) {
  if (count == 0) return;
  measured.reasons.push_back(
      {fmt::format("{} received {} from {}", resolved.device_id(), format_count(count, "wrong value"), from),
       "check the memory of the devices that took part, and the links between them"});
}

// Only NCCL within one node has floors of its own.
std::optional<Floor> link_floor(const ResolvedCase& resolved, const std::string& figure) {
  const auto& gpu = resolved.machine.gpu;
  if (!gpu || resolved.settings.exchange.collectives != Transport::kNccl) return std::nullopt;
  const auto monitor = monitor_gpu(gpu->uuid);
  return built_in_floor(
      {figure, *gpu, monitor ? monitor->health().pcie_width : std::nullopt, resolved.settings.ranks.value_or(1)});
}

// Each pair's figure is the lower of its two ends'.
PairMatrix gather_matrix(SupervisorChannel& channel, int ranks) {
  PairMatrix matrix{.bytes_per_second = std::vector<double>(PairMatrix::place_of(ranks, 0), INFINITY)};
  for (int rank = 0; rank < ranks; ++rank) {
    const Json row = Json::parse(channel.get(fmt::format("pairs/{}", rank)));
    matrix.ends.push_back({row.at("host"), row.at("device")});
    for (int peer = 0; peer < ranks; ++peer) {
      if (peer == rank) continue;
      double& rate = matrix.bytes_per_second[PairMatrix::place_of(rank, peer)];
      rate = std::min(rate, row.at("rates").at(peer).get<double>());
    }
  }
  return matrix;
}

}  // namespace

void measure_link(RankResources& rank, Measurements& measured) {
  MeteredCollectives& peers = *rank.peers;
  SupervisorChannel& channel = rank.channel;
  channel.progress("timing the link");
  Communication& link = measured.communication;
  link.buckets = peers.buckets();
  double total = 0;
  double sent = 0;
  double largest = kSmallestAllReduce;
  for (const BucketTiming& bucket : link.buckets) {
    total += bucket.bytes;
    sent += bucket.rounds() * bucket.bytes * (peers.ranks() - 1) / peers.ranks();
    largest = std::max(largest, bucket.bytes);
  }
  link.bytes_per_step = std::llround(total);
  link.sent_bytes_per_step = std::llround(sent);
  link.latency_seconds = time_all_reduce(peers, kSmallestAllReduce);
  if (peers.ranks() > 1) {
    link.bus_bytes_per_second =
        bus_bandwidth(largest, peers.ranks(), time_all_reduce(peers, static_cast<size_t>(largest)));
  }
  note_transport(peers, measured);
}

void sweep_link(const ResolvedCase& resolved, RankResources& rank, Measurements& measured) {
  MeteredCollectives& peers = *rank.peers;
  SupervisorChannel& channel = rank.channel;
  Communication& link = measured.communication;
  if (peers.ranks() == 1) {
    link.latency_seconds = time_all_reduce(peers, kSmallestAllReduce);
    return note_transport(peers, measured);
  }
  const std::optional<Collective>& asked = resolved.settings.exchange.operation;
  const SweepPlan plan{asked.value_or(Collective::kAllReduce), asked ? 2U : 4U,
                       largest_size(peers, resolved, kLargestOnGpus)};
  const CollectiveSweep sweep = sweep_collective(peers, plan, [&](size_t bytes) {
    channel.progress("timing " + name_of(plan.operation), std::log2(bytes) / std::log2(kLargestOnGpus));
  });
  link.sweep = sweep.timings;
  note_wrong_values(resolved, name_of(plan.operation), sweep.wrong_values, measured);
  const CollectiveTiming& largest = link.sweep.back();
  link.latency_seconds = link.sweep.front().seconds;
  link.bus_bytes_per_second = largest.bus_bytes_per_second;
  if (is_still_rising(link.sweep)) {
    measured.notes.push_back(fmt::format("the bandwidth was still rising at {}, the most that time and memory allowed",
                                         format_bytes(static_cast<double>(largest.bytes))));
  }
  // The result's own figure is the bus bandwidth at the largest size, which is not a sum over ranks.
  measured.ranks[0].seconds = largest.seconds;
  if (measured.ranks[0].rank == 0)
    measured.ranks[0].samples = std::llround(largest.bus_bytes_per_second * largest.seconds);
  note_transport(peers, measured);
}

void time_pairs(const ResolvedCase& resolved, RankResources& rank, Measurements& measured) {
  constexpr int kTrials = 3;
  MeteredCollectives& peers = *rank.peers;
  const int own = resolved.placement.rank;
  const bool is_nccl = resolved.settings.exchange.collectives == Transport::kNccl;
  const size_t bytes = std::bit_floor(largest_size(peers, resolved, is_nccl ? 0x1p28 : 0x1p22));
  // NCCL must have joined all ranks before two of them talk alone.
  peers.try_collective({.bytes = kSmallestAllReduce});
  std::vector<double> rates(peers.ranks());
  const int rounds = rounds_for_pairs(peers.ranks());
  for (int round = 0; round < rounds; ++round) {
    rank.channel.progress("timing pairs", static_cast<double>(round) / rounds);
    const int peer = peer_in_round(own, peers.ranks(), round);
    // The best, so that one hiccup convicts no link.
    for (int trial = 0; trial < kTrials; ++trial) {
      const auto [seconds, wrong] =
          peers.try_collective({Collective::kSendReceive, bytes, is_nccl ? 4 : 1, trial == 0, peer});
      rates[peer] = std::max(rates[peer], std::ceil(static_cast<double>(bytes) / seconds));
      note_wrong_values(resolved, fmt::format("rank {}", peer), wrong, measured);
    }
  }
  rank.channel.set(fmt::format("pairs/{}", own),
                   to_text({{"host", resolved.machine.host}, {"device", resolved.device_id()}, {"rates", rates}}, -1));
  note_transport(peers, measured);
  measured.ranks[0].seconds = 1;
  if (own != 0) return;
  PairMatrix& matrix = measured.pairs.emplace_back(gather_matrix(rank.channel, peers.ranks()));
  matrix.bytes = static_cast<int64_t>(bytes);
  matrix.floor = link_floor(resolved, matrix.what());
  // The result's own figure is the slowest pair's.
  measured.ranks[0].samples = std::llround(std::ranges::min(matrix.bytes_per_second));
}

void check_links(const ResolvedCase& resolved, RankResources& rank, Measurements& measured) {
  MeteredCollectives& peers = *rank.peers;
  const bool spans_hosts = resolved.placement.host.count < peers.ranks();
  if (resolved.settings.exchange.pairs) time_pairs(resolved, rank, measured);
  if (resolved.settings.exchange.pairs && spans_hosts) return;
  // Azure's floors are for 16 GiB.
  const bool is_nccl = resolved.settings.exchange.collectives == Transport::kNccl;
  const size_t most = std::bit_floor(largest_size(peers, resolved, is_nccl ? 0x1p34 : 0x1p25));
  for (const std::string& name : all_names<Collective>()) {
    rank.channel.progress("timing " + name);
    const CollectiveSweep sweep = time_largest(peers, parse_name<Collective>("collective", name), most);
    note_wrong_values(resolved, name, sweep.wrong_values, measured);
    if (resolved.placement.rank != 0) continue;
    const std::string what = name + (spans_hosts ? kAcrossNodes : "");
    measured.checks.push_back({.stage = CheckStage::kLinks,
                               .what = what,
                               .host = spans_hosts ? std::nullopt : std::optional(resolved.machine.host),
                               .detail = fmt::format("bus bandwidth of {} ranks at {}", peers.ranks(),
                                                     format_bytes(static_cast<double>(sweep.timings.back().bytes))),
                               .value = sweep.timings.back().bus_bytes_per_second,
                               .unit = "B/s",
                               .floor = link_floor(resolved, what),
                               .ranks = peers.ranks()});
  }
  if (!measured.communication.transport) note_transport(peers, measured);
}

}  // namespace gradmark
