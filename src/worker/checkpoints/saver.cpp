#include "worker/checkpoints/saver.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/clock.h"
#include "base/text/units.h"
#include "machine/memory.h"

namespace gradmark {

CheckpointSaver::CheckpointSaver(const ResolvedCase& resolved, SupervisorChannel& channel, Workload& workload)
    : resolved_(&resolved),
      channel_(&channel),
      workload_(&workload),
      every_(resolved.settings.checkpoints.every.value_or(1)),
      place_(resolved.settings.checkpoints.training_to.value_or(""), resolved, channel) {
  choose_pieces();
  const Case& settings = resolved.settings;
  size_t own = 0;
  size_t largest = 0;
  for (const StatePiece& piece : pieces_) {
    places_in_staging_.push_back(settings.checkpoints.async ? own : 0);
    own += piece.count;
    largest = std::max<size_t>(largest, piece.count);
  }
  const size_t staged = settings.checkpoints.async ? own : largest;
  if (const auto free = available_memory();
      free && std::cmp_greater(staged * sizeof(float) * resolved.placement.host.count, *free)) {
    throw DoesNotFit(fmt::format("a checkpoint needs {} of host memory for each rank, and {} is free for all",
                                 format_bytes(static_cast<double>(staged * sizeof(float))),
                                 format_bytes(static_cast<double>(*free))),
                     "drop --checkpoint-async, or use more nodes");
  }
  const int64_t needed =
      place_.folder().together([&] { return Json(own * sizeof(float)); },
                               [&](const Json& all) {
                                 // The last one stays until the next is whole.
                                 const bool holds_two = !read_index(settings.checkpoints.training_to.value_or("")) &&
                                                        settings.length.steps.value_or(INT64_MAX) / every_ > 1;
                                 const std::vector<int64_t> bytes = all;
                                 return Json(std::reduce(bytes.begin(), bytes.end()) * (holds_two ? 2 : 1));
                               });
  staging_.resize(staged);
  place_.folder().prepare(place_.share_here(needed));
}

// What every rank has whole is dealt out, the largest first, so that all write about as much.
void CheckpointSaver::choose_pieces() {
  std::vector<StatePiece> all = workload_->state_pieces();
  const auto common = std::ranges::stable_partition(all, &StatePiece::is_shard);
  std::ranges::stable_sort(common, std::greater(), &StatePiece::count);
  std::vector<int64_t> loads(resolved_->settings.ranks.value_or(1));
  for (StatePiece& piece : all) {
    int writer = resolved_->placement.rank;
    if (!piece.is_shard) {
      // Each rank has running statistics of its own batches, and rank 0's are the ones that are kept.
      const bool is_alike = resolved_->graph.parameters[piece.parameter].trainable;
      writer = is_alike ? static_cast<int>(std::ranges::min_element(loads) - loads.begin()) : 0;
      loads[writer] += piece.count;
    }
    if (writer == resolved_->placement.rank) pieces_.push_back(std::move(piece));
  }
}

bool CheckpointSaver::is_writing() const {
  return writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void CheckpointSaver::note_step(double seconds) {
  StepTimes& times = std::exchange(was_writing_, is_writing()) ? disturbed_ : undisturbed_;
  ++times.count;
  times.seconds += seconds;
}

double CheckpointSaver::save(int64_t steps, const FeedPosition& batches, bool is_sound) {
  const double asked = now();
  channel_->progress("writing a checkpoint");
  if (writing_.valid()) writing_.get();
  const double began = now();
  TrainingPosition position{steps, batches, workload_->step_counts()};
  if (resolved_->settings.checkpoints.async) {
    for (size_t i = 0; i < pieces_.size(); ++i)
      pieces_[i].read(std::span(staging_).subspan(places_in_staging_[i], pieces_[i].count));
    writing_ = std::async(std::launch::async, &CheckpointSaver::write, this, std::move(position), began, is_sound);
    was_writing_ = true;
  } else {
    write(position, began, is_sound);
  }
  workload_->start_clock();
  const double stall = now() - asked;
  stall_seconds_ += stall;
  ++attempts_;
  return stall;
}

void CheckpointSaver::write(const TrainingPosition& position, double began, bool is_sound) {
  const auto all_true = [](const Json& all) { return Json(std::ranges::count(all, Json(false)) == 0); };
  if (place_.folder().together([&] { return Json(is_sound); }, all_true) != true) return;
  std::vector<StoredPiece> stored;
  stored.reserve(pieces_.size() + 1);
  for (const StatePiece& piece : pieces_) stored.push_back(stored_form(piece, resolved_->graph));
  const std::string& generator = position.counts.generator;
  if (!generator.empty())
    stored.push_back(
        {generator_name(resolved_->placement.rank), "U8", {std::ssize(generator)}, 0, std::ssize(generator)});
  const PieceSource source = [&](size_t index, const ByteSink& sink) {
    if (index == pieces_.size()) return sink(generator);
    const std::span values = std::span(staging_).subspan(places_in_staging_[index], pieces_[index].count);
    if (!resolved_->settings.checkpoints.async) pieces_[index].read(values);
    sink({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  };
  const CheckpointFolder::Saved saved = place_.folder().save(position.steps, training_json(*resolved_, position),
                                                             std::move(stored), source, {.meter = &meter_});
  ++written_;
  bytes_ = saved.bytes;
  last_step_ = position.steps;
  write_seconds_ += saved.durable_at - began;
}

void CheckpointSaver::report(Measurements& measured) {
  channel_->progress("waiting for the last checkpoint");
  if (writing_.valid()) writing_.get();
  CheckpointFacts& facts = measured.checkpoint;
  place_.describe(facts);
  facts.count = written_;
  if (written_ == 0) {
    if (attempts_ == 0)
      measured.warnings.push_back(
          {"the run ended before its first checkpoint", "lower --checkpoint-steps, or run for longer"});
    return;
  }
  if (place_.is_in_memory())
    measured.warnings.push_back(
        {fmt::format("the checkpoints are on {}, which keeps files in memory, so they are not durable",
                     facts.file_system.value_or("")),
         "give --checkpoint-to a folder on the storage that you want to test"});
  facts.bytes = bytes_;
  facts.step = last_step_;
  facts.write_seconds = write_seconds_ / static_cast<double>(written_);
  facts.stall_seconds = stall_seconds_ / static_cast<double>(attempts_);
  facts.staging_bytes = staging_.size() * sizeof(float);
  // The steps before the first checkpoint are always undisturbed.
  const double usual = undisturbed_.seconds / static_cast<double>(undisturbed_.count);
  const double slowing = std::max(0.0, disturbed_.seconds - usual * static_cast<double>(disturbed_.count));
  facts.throughput_lost = (stall_seconds_ + slowing) / (stall_seconds_ + disturbed_.seconds + undisturbed_.seconds);
  // The input's requests, if it has any, are the ones that are reported.
  if (facts.file_system != "s3" || measured.storage.requests) return;
  const RequestMeter::Reading requests = meter_.reading();
  measured.storage.requests = requests.requests;
  measured.storage.retries = requests.retries;
  measured.storage.requests_per_second = static_cast<double>(requests.requests) / write_seconds_;
}

}  // namespace gradmark
