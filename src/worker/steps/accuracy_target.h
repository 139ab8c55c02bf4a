#pragma once

#include "worker/setup/resolved_case.h"

namespace gradmark {

// --until-accuracy: scores the held-out data now and then, with the clock stopped. Each rank takes its share of the
// data, and all come to the same verdict at the same step.
class AccuracyTarget {
 public:
  AccuracyTarget(const ResolvedCase& resolved, Workload& workload, SupervisorChannel& channel);

  bool is_due(int64_t steps) const { return steps >= next_; }
  // With all steps so far as one. Returns whether training should end: the goal is met, or has stopped coming closer.
  bool evaluate(const Step& total);
  // For a run that has ended. A goal that was missed becomes a reason.
  void conclude(const Step& total, bool had_fault, Measurements& measured);

 private:
  bool score(const Step& total);

  const ResolvedCase* resolved_;
  Workload* workload_;
  SupervisorChannel* channel_;

  DataSet held_out_;
  Learning learning_;
  Accuracy accuracy_;
  int64_t next_ = 25;
  double best_ = 0;
  int since_best_ = 0;
};

}  // namespace gradmark
