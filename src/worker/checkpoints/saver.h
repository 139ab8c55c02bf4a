#pragma once

#include <future>

#include "worker/checkpoints/place.h"
#include "worker/checkpoints/stored_state.h"

namespace gradmark {

// Writes checkpoints during training, and measures what they cost it. All ranks make the same calls.
class CheckpointSaver {
 public:
  // Throws DoesNotFit if there is no room for them. The arguments must outlive it.
  CheckpointSaver(const ResolvedCase& resolved, SupervisorChannel& channel, Workload& workload);

  bool is_due(int64_t timed_steps) const { return timed_steps % every_ == 0; }
  // For each timed step, before any checkpoint that follows it.
  void note_step(double seconds);
  // When no step is unfinished. Returns the seconds for which training stood still. Nothing is written if any rank's
  // state is not sound, so that it does not replace a good one.
  double save(int64_t steps, const FeedPosition& batches, bool is_sound);
  // Waits for the last checkpoint.
  void report(Measurements& measured);

 private:
  struct StepTimes {
    int64_t count = 0;
    double seconds = 0;
  };

  void choose_pieces();
  void write(const TrainingPosition& position, double began, bool is_sound);
  bool is_writing() const;

  const ResolvedCase* resolved_;
  SupervisorChannel* channel_;
  Workload* workload_;
  int64_t every_;
  CheckpointPlace place_;
  // This rank's share.
  std::vector<StatePiece> pieces_;
  // Room for all of them with --checkpoint-async, and otherwise for the largest.
  std::vector<float> staging_;
  std::vector<size_t> places_in_staging_;
  RequestMeter meter_;

  int64_t attempts_ = 0;
  double stall_seconds_ = 0;
  // Steps with a checkpoint being written behind them, and the others.
  StepTimes disturbed_, undisturbed_;
  bool was_writing_ = false;
  // These belong to whoever writes.
  int64_t written_ = 0;
  int64_t bytes_ = 0;
  int64_t last_step_ = 0;
  double write_seconds_ = 0;
  std::future<void> writing_;
};

}  // namespace gradmark
