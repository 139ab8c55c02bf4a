#pragma once

#include <optional>
#include <vector>

#include "worker/metered_collectives.h"
#include "worker/uplink.h"

namespace gradmark {

// Turns each rank's own view of when to stop into the job's. Ranks in lockstep that decided for themselves would
// deadlock in the all-reduce, so before every step they exchange a few numbers, and rank 0's wish counts.
class Pacer {
 public:
  // `peers` is null unless the ranks are in lockstep.
  Pacer(const Case& settings, int rank, MeteredCollectives* peers, Uplink& uplink);

  bool warm_up_is_over(bool is_warm, bool has_fault);

  void restart();
  // `own` is kEpochs if this rank's data has ended; the others may have more.
  std::optional<StopReason> window_is_over(std::optional<StopReason> own, bool has_fault);
  // With the seconds that the step waited for other ranks.
  void end_step(double wait) { own_wait_ += last_wait_ = wait; }

  // Seconds since restart(): this rank's waits for the others, and the part of them that even the slowest rank had.
  double own_wait() const { return own_wait_; }
  double exposed_wait() const { return exposed_wait_; }

 private:
  std::optional<StopReason> agree(MeteredCollectives& peers, std::optional<StopReason> own, bool has_fault);

  int rank_;
  // Whether ranks that run apart need to be told when rank 0 stops.
  bool follows_rank_0_;
  MeteredCollectives* peers_;
  Uplink* uplink_;
  std::vector<double> numbers_;
  double last_wait_ = 0;
  double own_wait_ = 0;
  double exposed_wait_ = 0;
};

}  // namespace gradmark
