#include "worker/jobs/link_timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/scaling/projection.h"
#include "base/text/units.h"
#include "comm/nccl_log.h"
#include "device/gpu.h"
#include "machine/memory.h"
#include "worker/exchange/all_reduce_timing.h"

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
size_t largest_all_reduce(Collectives& peers, SupervisorChannel& channel, const ResolvedCase& resolved) {
  const auto on_this_host = std::ranges::count(channel.gather(resolved.machine.host), resolved.machine.host);
  double bytes = resolved.on_gpu() ? std::min(kLargestOnGpus, static_cast<double>(free_gpu_memory()) / 2) : INFINITY;
  if (resolved.settings.exchange.collectives != Transport::kNccl) {
    const double share = static_cast<double>(available_memory().value_or(0)) / static_cast<double>(on_this_host);
    bytes = std::min({bytes, kLargestOnHosts, share / 4});
  }
  return static_cast<size_t>(peers.all_reduce_host({bytes}, ReduceOp::kMin).get()[0]);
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
  link.sweep = sweep_all_reduce(peers, largest_all_reduce(peers, channel, resolved), [&](size_t bytes) {
    channel.progress("timing all-reduces", std::log2(bytes) / std::log2(kLargestOnGpus));
  });
  const AllReduceTiming& largest = link.sweep.back();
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

}  // namespace gradmark
