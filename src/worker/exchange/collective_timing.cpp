#include "worker/exchange/collective_timing.h"

#include <algorithm>
#include <ranges>

#include "base/math/quantile.h"
#include "comm/test_pattern.h"

namespace gradmark {
namespace {

constexpr size_t kAlwaysTimed = size_t{128} << 20;
constexpr double kLongestTrain = 20;
constexpr size_t kMostTrains = 5;
constexpr double kSecondsPerSize = 0.3;
constexpr double kSlowestCollective = 2;
constexpr double kRisingRatio = 1.05;

// `time` runs a train of that many, and returns this rank's seconds for each.
std::vector<double> time_in_trains(Collectives& peers, const std::function<double(int count)>& time) {
  const auto mean_of = [&](int count) {
    return peers.all_reduce_host({time(count)}, ReduceOp::kSum).get()[0] / peers.ranks();
  };
  const double one = mean_of(1);
  const auto count = static_cast<int>(std::min(kLongestTrain, kSecondsPerSize / one));
  if (count < 2) return {one};
  // A few trains, since a single one would carry any hiccup of the host.
  std::vector<double> trains;
  for (double total = 0; trains.size() < kMostTrains && total < kSecondsPerSize / 2;)
    total += count * trains.emplace_back(mean_of(count));
  return trains;
}

// The size is rounded down to whole values in equal parts, and left out if that leaves none.
void add_size(Collectives& peers, Collective operation, size_t bytes, CollectiveSweep& sweep) {
  bytes -= bytes % (sizeof(float) * (is_divided(operation) ? peers.ranks() : 1));
  if (bytes == 0) return;
  bool checks = true;
  const std::vector<double> trains = time_in_trains(peers, [&](int count) {
    const CollectiveTrial trial = peers.try_collective({operation, bytes, count, std::exchange(checks, false)});
    sweep.wrong_values += trial.wrong_values;
    return trial.seconds;
  });
  const double seconds = median_of(trains);
  const double rate = static_cast<double>(bytes) / seconds;
  sweep.timings.push_back({static_cast<int64_t>(bytes), seconds, rate, rate * bus_factor(operation, peers.ranks())});
  if (trains.size() < 2) return;
  sweep.timings.back().least_seconds = std::ranges::min(trains);
  sweep.timings.back().most_seconds = std::ranges::max(trains);
}

bool takes_size(size_t bytes, const std::vector<CollectiveTiming>& sweep, const SweepPlan& plan) {
  if (sweep.empty()) return true;
  if (bytes <= kAlwaysTimed) return sweep.back().seconds < kSlowestCollective;
  return bytes <= plan.most_bytes && static_cast<double>(plan.factor) * sweep.back().seconds < kSlowestCollective &&
         is_still_rising(sweep);
}

}  // namespace

double time_all_reduce(Collectives& peers, size_t bytes) {
  return median_of(time_in_trains(peers, [&](int count) { return peers.time_all_reduce(bytes, count); }));
}

CollectiveSweep sweep_collective(Collectives& peers, const SweepPlan& plan,
                                 const std::function<void(size_t)>& on_size) {
  CollectiveSweep sweep;
  for (size_t bytes = kSmallestAllReduce; takes_size(bytes, sweep.timings, plan); bytes *= plan.factor) {
    on_size(bytes);
    add_size(peers, plan.operation, bytes, sweep);
  }
  return sweep;
}

CollectiveSweep time_largest(Collectives& peers, Collective operation, size_t most_bytes) {
  constexpr size_t kFactor = 8;
  size_t bytes = most_bytes;
  while (bytes > size_t{4} << 20) bytes /= kFactor;
  CollectiveSweep sweep;
  for (; bytes <= most_bytes && (sweep.timings.empty() || kFactor * sweep.timings.back().seconds < 1); bytes *= kFactor)
    add_size(peers, operation, bytes, sweep);
  return sweep;
}

bool is_still_rising(const std::vector<CollectiveTiming>& sweep) {
  for (const CollectiveTiming& earlier : sweep | std::views::reverse) {
    if (3 * earlier.bytes < sweep.back().bytes)
      return sweep.back().bytes_per_second > kRisingRatio * earlier.bytes_per_second;
  }
  return true;
}

}  // namespace gradmark
