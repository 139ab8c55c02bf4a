#pragma once

#include <functional>
#include <vector>

#include "comm/collectives.h"
#include "results/result.h"

// Collectives timed as nccl-tests times them. All ranks call these together, and all get the same figures.
namespace gradmark {

constexpr size_t kSmallestAllReduce = 8;

// The seconds that one takes in a train of up to 20, after a warm-up at that size, as a mean over the ranks.
double time_all_reduce(Collectives& peers, size_t bytes);

struct SweepPlan {
  Collective operation = Collective::kAllReduce;
  // From one size to the next.
  size_t factor = 2;
  size_t most_bytes = 0;
};

struct CollectiveSweep {
  std::vector<CollectiveTiming> timings;
  // That arrived at this rank.
  int64_t wrong_values = 0;
};

// Sizes from 8 bytes to 128 MiB, and on from there until the bandwidth levels off or `most_bytes` is reached. On a slow
// link it stops early. `on_size` is told each size before it is timed.
CollectiveSweep sweep_collective(Collectives& peers, const SweepPlan& plan, const std::function<void(size_t)>& on_size);

// Only `most_bytes`, or on a slow link the largest size that takes under a second. That is the last of the timings.
CollectiveSweep time_largest(Collectives& peers, Collective operation, size_t most_bytes);

// Whether the last size gave clearly more bandwidth than a quarter of it did.
bool is_still_rising(const std::vector<CollectiveTiming>& sweep);

}  // namespace gradmark
