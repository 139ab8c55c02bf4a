#include "analysis/projection.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"

namespace gradmark {

double bus_bandwidth(double bytes, int ranks, double seconds) { return 2.0 * (ranks - 1) / ranks * bytes / seconds; }

std::optional<Projection> project_scaling(const Result& result) {
  const Communication& link = result.communication;
  const Case& settings = result.settings;
  if (!link.bus_bytes_per_second || !link.latency_seconds || !link.exposed_seconds || !result.seconds)
    return std::nullopt;
  const int measured = settings.ranks.value_or(2);
  const double bandwidth = settings.project_bandwidth.value_or(*link.bus_bytes_per_second);
  const double hop = *link.latency_seconds / (2 * (measured - 1));
  const double compute =
      (*result.seconds - *link.exposed_seconds) / static_cast<double>(result.window.steps.value_or(1));

  const auto point = [&](int ranks) {
    // Times are from the end of the backward pass. Buckets go through the ring one after another.
    double finished = -compute;
    double total = 0;
    for (const BucketTiming& bucket : link.buckets) {
      const double seconds = 2 * (ranks - 1) * hop + bus_bandwidth(bucket.bytes, ranks, 1) / bandwidth;
      finished = std::max(finished, -bucket.lead_seconds) + seconds;
      total += seconds;
    }
    const double samples = static_cast<double>(ranks) * settings.batch.value_or(1);
    const double likely = compute + std::max(0.0, finished);
    return ProjectedPoint{ranks, samples / likely, samples / (compute + total),
                          samples / std::min(likely, std::max(compute, total))};
  };

  Projection projection{
      .assumptions = {
          fmt::format("every rank computes for {} a step, as these did, and input keeps up", format_seconds(compute)),
          fmt::format("a ring all-reduce at {}/s ({}) and {} a hop, however many ranks there are",
                      format_bytes(bandwidth), settings.project_bandwidth ? "as given" : "as measured",
                      format_seconds(hop)),
          "the range runs from no overlap with compute to full overlap; stragglers and congestion are not in it"}};
  const int most = settings.project.value_or(measured);
  for (int ranks = settings.project_bandwidth ? measured : 2 * measured; ranks < most; ranks *= 2)
    projection.points.push_back(point(ranks));
  projection.points.push_back(point(most));
  return projection;
}

}  // namespace gradmark
