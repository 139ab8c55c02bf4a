#include "worker/link_probe.h"

#include <algorithm>
#include <array>

#include "analysis/projection.h"
#include "base/quantile.h"
#include "cluster/nccl_log.h"

namespace gradmark {
namespace {

constexpr size_t kSmallest = 8;
constexpr size_t kLargest = size_t{128} << 20;
constexpr size_t kMostRounds = 20;
constexpr double kSecondsPerSize = 0.3;
// On a slow link, the sweep stops at the first size that takes longer than this.
constexpr double kSlowest = 2;

// The median over some rounds of the ranks' mean. Every rank gets the same figure, and so takes the same turns.
double time_all_reduce(Collectives& peers, size_t bytes) {
  std::vector<double> rounds;
  double total = 0;
  while (rounds.size() < kMostRounds && total < kSecondsPerSize) {
    std::array seconds{peers.time_sum(bytes)};
    peers.sum_on_host(seconds);
    total += rounds.emplace_back(seconds[0] / peers.ranks());
  }
  // Of an even number the lower, since the first round of a size can be slow.
  if (rounds.size() % 2 == 0) rounds.erase(std::ranges::max_element(rounds));
  return median_of(rounds);
}

void note_transport(Collectives& peers, Result& result) {
  const std::string transport = peers.transport();
  result.communication.transport = transport;
  if (auto warning = tcp_fallback_warning(transport)) result.warnings.push_back(std::move(*warning));
}

}  // namespace

void measure_link(MeteredCollectives& peers, Uplink& uplink, Result& result) {
  uplink.progress("timing the link");
  Communication& link = result.communication;
  link.buckets = peers.buckets();
  double total = 0;
  double largest = kSmallest;
  for (const BucketTiming& bucket : link.buckets) {
    total += bucket.bytes;
    largest = std::max(largest, bucket.bytes);
  }
  link.bytes_per_step = std::llround(total);
  link.latency_seconds = time_all_reduce(peers, kSmallest);
  link.bus_bytes_per_second =
      bus_bandwidth(largest, peers.ranks(), time_all_reduce(peers, static_cast<size_t>(largest)));
  note_transport(peers, result);
}

void sweep_link(MeteredCollectives& peers, Uplink& uplink, Result& result) {
  Communication& link = result.communication;
  // The first one also sets up the connections.
  peers.time_sum(kSmallest);
  for (size_t bytes = kSmallest; bytes <= kLargest && (link.sweep.empty() || link.sweep.back().seconds < kSlowest);
       bytes *= 4) {
    uplink.progress("timing all-reduces", static_cast<double>(link.sweep.size()) / 13);
    const double seconds = time_all_reduce(peers, bytes);
    const auto size = static_cast<double>(bytes);
    link.sweep.push_back(
        {static_cast<int64_t>(bytes), seconds, size / seconds, bus_bandwidth(size, peers.ranks(), seconds)});
  }
  const AllReduceTiming& largest = link.sweep.back();
  link.latency_seconds = link.sweep.front().seconds;
  link.bus_bytes_per_second = largest.bus_bytes_per_second;
  // The result's own figure is the bus bandwidth at the largest size, which is not a sum over ranks.
  result.model.unit = "bus bytes/s";
  result.ranks[0].seconds = largest.seconds;
  if (result.ranks[0].rank == 0) result.ranks[0].samples = std::llround(largest.bus_bytes_per_second * largest.seconds);
  note_transport(peers, result);
}

}  // namespace gradmark
