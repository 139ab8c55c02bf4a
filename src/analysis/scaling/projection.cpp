#include "analysis/scaling/projection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "base/text/units.h"

namespace gradmark {

namespace {

// The time that a step's collectives take in all, and how much of it the computation waits. They go through the ring
// one after another. Times are from the end of the backward pass, and each wait delays all that follows.
std::pair<double, double> through_ring(const std::vector<BucketTiming>& buckets, int ranks, double bytes_per_second,
                                       double hop) {
  // By when each is needed, when it is done.
  std::multimap<double, double> unawaited;
  double waited = 0;
  const auto compute_until = [&](double time) {
    for (auto next = unawaited.begin(); next != unawaited.end() && next->first <= time; next = unawaited.erase(next))
      waited = std::max(waited, next->second - next->first);
  };
  double finished = -std::numeric_limits<double>::infinity();
  double total = 0;
  for (const BucketTiming& bucket : buckets) {
    compute_until(-bucket.lead_seconds);
    const double seconds = bucket.rounds() * (ranks - 1) * (hop + bucket.bytes / ranks / bytes_per_second);
    finished = std::max(finished, waited - bucket.lead_seconds) + seconds;
    unawaited.emplace(-bucket.awaited_seconds, finished);
    total += seconds;
  }
  compute_until(0);
  return {total, waited};
}

}  // namespace

double bus_bandwidth(double bytes, int ranks, double seconds) { return 2.0 * (ranks - 1) / ranks * bytes / seconds; }

std::optional<Projection> project_scaling(const Result& result) {
  const Communication& link = result.communication;
  const Case& settings = result.settings;
  if (!link.bus_bytes_per_second || !link.latency_seconds || !link.exposed_seconds || !result.seconds)
    return std::nullopt;
  const int measured = settings.ranks.value_or(2);
  const double bandwidth = settings.exchange.project_bandwidth.value_or(*link.bus_bytes_per_second);
  const double hop = *link.latency_seconds / (2 * (measured - 1));
  const auto steps = static_cast<double>(result.window.steps.value_or(1));
  const double compute = (*result.seconds - *link.exposed_seconds) / steps;
  // In the model's unit, which need not be that of the batch.
  const double samples_a_rank = static_cast<double>(result.samples.value_or(0)) / steps / measured;

  const auto ring = [&](int ranks, double bytes_per_second) {
    return through_ring(link.buckets, ranks, bytes_per_second, hop);
  };
  // With this, the curve passes through what was measured.
  const double unexplained = *link.exposed_seconds / steps - ring(measured, *link.bus_bytes_per_second).second;

  const auto point = [&](int ranks) {
    const auto [total, exposed] = ring(ranks, bandwidth);
    const double samples = ranks * samples_a_rank;
    const double likely = compute + std::max(0.0, exposed + unexplained);
    return ProjectedPoint{ranks, samples / likely, samples / std::max(likely, compute + total),
                          samples / std::min(likely, std::max(compute, total))};
  };

  const bool is_sharded = settings.exchange.shard > Shard::kNone;
  Projection projection{
      .assumptions = {
          fmt::format("every rank computes for {} a step, as these did, and input keeps up", format_seconds(compute)),
          fmt::format("a ring {} at {}/s ({}) and {} a hop, however many ranks there are",
                      is_sharded ? "all-gather and reduce-scatter" : "all-reduce", format_bytes(bandwidth),
                      settings.exchange.project_bandwidth ? "as given" : "as measured", format_seconds(hop)),
          fmt::format("the wait for the {} stays {} a step {} than that ring explains, as it was here",
                      is_sharded ? "shards" : "all-reduce", format_seconds(std::abs(unexplained)),
                      unexplained < 0 ? "shorter" : "longer"),
          "the range runs from no overlap with compute to full overlap; stragglers and congestion are not in it"}};
  const int most = settings.exchange.project.value_or(measured);
  for (int ranks = settings.exchange.project_bandwidth ? measured : 2 * measured; ranks < most; ranks *= 2)
    projection.points.push_back(point(ranks));
  projection.points.push_back(point(most));
  return projection;
}

}  // namespace gradmark
