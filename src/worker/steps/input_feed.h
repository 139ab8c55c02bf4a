#pragma once

#include <optional>

#include "data/pipeline/pipeline.h"
#include "machine/mounts.h"
#include "results/result.h"
#include "worker/channel/supervisor_channel.h"
#include "worker/checkpoints/stored_state.h"
#include "worker/setup/resolved_case.h"
#include "worker/steps/step_batch.h"

namespace gradmark {

// A case's input, synthetic or real, and all that is measured about it.
class InputFeed {
 public:
  // Preloads the data for a warm run. Throws InvalidRun if a cold one cannot be had.
  InputFeed(const ResolvedCase& resolved, SupervisorChannel& channel);

  // A cold run and a run by epochs warm up on synthetic data, and start the clock with empty buffers.
  bool starts_empty() const { return resolved_->data && (cold() || settings().length.epochs); }
  bool has_labels() const { return resolved_->data && resolved_->data->labelled; }

  // On a GPU. Synthetic batches then stay in its memory, except where each request's own latency is measured.
  void keep_on_device(Workload& workload);

  FeedPosition position() const { return position_; }
  // Before the first batch. The records that are passed over are read, but not decoded.
  void go_on_from(const FeedPosition& position);

  StepBatch untimed();
  // The last step before the clock starts, in which a cold run evicts its files.
  void prepare_window();
  void open_window();
  // Nothing when the epochs are over.
  std::optional<StepBatch> next();
  // For a rank whose data has ended before the others'. None of it counts.
  StepBatch padding();
  // `start` is when the window opened, in seconds from the start of the warm-up.
  void close_window(double start, double seconds);
  void report(Measurements& measured) const;
  // After this only padding() gives batches.
  void stop();

 private:
  const Case& settings() const { return resolved_->settings; }
  bool cold() const { return settings().input.cache == Cache::kCold; }
  bool reads_objects() const;
  void describe_storage(const DataSet& data);
  void warm_cache(const DataSet& data);
  void time_stages(const DataSet& data);
  Pipeline& pipeline(const DataSet& data);
  SyntheticInputs& synthetic_inputs();
  StepBatch synthetic();

  const ResolvedCase* resolved_;
  SupervisorChannel* channel_;
  Measurements own_;
  FeedPosition position_;
  std::optional<Mount> mount_;
  std::optional<SyntheticInputs> synthetic_;
  std::optional<Pipeline> pipeline_;

  // As they stood when the window opened.
  std::optional<int64_t> fetched_before_;
  Pipeline::DecoderTime decoders_before_;
  double readers_before_ = 0;
};

}  // namespace gradmark
