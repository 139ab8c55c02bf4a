#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "base/clock.h"
#include "base/text/units.h"
#include "options/checkpoints.h"
#include "results/step_log.h"
#include "worker/checkpoints/place.h"
#include "worker/jobs/after_window.h"
#include "worker/jobs/job.h"

namespace gradmark {
namespace {

// Random bytes that never repeat, in this run or any other, so that no storage can compress or deduplicate them.
class Noise {
 public:
  Noise() {
    Random seeds{std::random_device()(), std::random_device()(), std::random_device()()};
    for (Lanes& words : state_) words = Lanes{seeds.next(), seeds.next()};
  }

  void give(int64_t bytes, const ByteSink& write) {
    while (bytes > 0) {
      const size_t count = std::min<size_t>(bytes, kBytesAtOnce);
      fill((count + 2 * sizeof(Lanes) - 1) / (2 * sizeof(Lanes)));
      write({reinterpret_cast<const char*>(buffer_.data()), count});
      bytes -= static_cast<int64_t>(count);
    }
  }

 private:
  using Lanes = uint64_t __attribute__((vector_size(16)));
  // Small enough to stay in the CPU's cache until it has been summed and copied.
  static constexpr size_t kBytesAtOnce = 128 << 10;

  // Vigna's xorshift128+.
  static Lanes next(Lanes& older, Lanes& newer) {
    const Lanes mixed = older ^ (older << 23);
    older = newer;
    newer = mixed ^ newer ^ (mixed >> 18) ^ (newer >> 5);
    return older + newer;
  }

  void fill(size_t pairs) {
    auto [a, b, c, d] = state_;
    uint64_t* out = buffer_.data();
    for (size_t i = 0; i < pairs; ++i) {
      const std::array pair{next(a, b), next(c, d)};
      std::memcpy(out + 4 * i, pair.data(), sizeof(pair));
    }
    state_ = {a, b, c, d};
  }

  std::array<Lanes, 4> state_{};
  std::vector<uint64_t> buffer_ = std::vector<uint64_t>(kBytesAtOnce / sizeof(uint64_t));
};

// Writes a model's training state and reads it back, with no model in memory.
class CheckpointJob final : public Job {
 public:
  CheckpointJob(const ResolvedCase& resolved, RankResources& rank)
      : resolved_(&resolved),
        channel_(&rank.channel),
        layout_(resolved.settings),
        pieces_(layout_.pieces_of(resolved.placement.rank)) {}

  Measurements run() override {
    const Case& settings = resolved_->settings;
    // In a folder of its own, so that it replaces no real checkpoint, nor that of another host's --subset.
    const std::string first_host = channel_->gather(resolved_->machine.host)[0];
    CheckpointPlace place(fs::path(settings.checkpoints.to.value_or("")) / ("gradmark-benchmark-" + first_host),
                          *resolved_, *channel_);
    Measurements measured = resolved_->no_measurements();
    place.describe(measured.checkpoint);
    if (place.is_in_memory()) {
      throw InvalidRun(fmt::format("{} is on {}, which keeps files in memory, so nothing there is durable",
                                   settings.checkpoints.to.value_or(""), measured.checkpoint.file_system.value_or("")),
                       "give --to a folder on the storage that you want to test");
    }
    const int64_t count = settings.length.steps.value_or(1);
    for (int64_t number = 1; number <= count; ++number) {
      // An earlier one would only take space.
      place.folder().prepare(0);
      place.folder().remove_all();
      try {
        place.folder().prepare(place.share_here(layout_.bytes()));
        write_and_read(place, number, count > 1 ? fmt::format(" {} of {}", number, count) : "", measured);
      } catch (const Error&) {
        place.folder().remove_all();
        throw;
      }
    }
    if (!settings.checkpoints.keep) place.folder().remove_all();
    report(measured);
    return measured;
  }

 private:
  void write_and_read(CheckpointPlace& place, int64_t number, const std::string& which, Measurements& measured) {
    const bool is_direct = resolved_->settings.input.direct_io;
    const auto own_bytes = static_cast<double>(bytes_of(pieces_));
    double done = 0;
    const auto count_in = [&](const std::string& phase, size_t bytes) {
      channel_->progress(phase, (done += static_cast<double>(bytes)) / own_bytes);
    };
    const std::string writing = "writing checkpoint" + which;
    Noise noise;
    const PieceSource source = [&](size_t index, const ByteSink& write) {
      noise.give(pieces_[index].bytes(), [&](std::string_view bytes) {
        write(bytes);
        count_in(writing, bytes.size());
      });
    };
    const double start = now();
    const CheckpointFolder::Saved saved = place.folder().save(number, Json::object(), pieces_, source,
                                                              {.direct = is_direct, .meter = &meter_.requests()});
    const double seconds = saved.durable_at - start;
    log_.add(
        {.at = log_.total().seconds, .seconds = seconds, .samples = resolved_->placement.rank == 0 ? saved.bytes : 0});

    done = 0;
    const std::string reading = "reading back checkpoint" + which;
    const CheckpointPlace::Reading read = place.read_cold({saved.file}, saved.bytes, [&] {
      read_pieces(saved.file, saved.shard.pieces, {.direct = is_direct, .meter = &meter_},
                  [&](std::string_view bytes) { count_in(reading, bytes.size()); });
    });
    read_seconds_ += read.seconds;
    if (read.fetched && read.proof == ColdProof::kNone) {
      throw InvalidRun(
          fmt::format("the reads were not cold: only {} of {} came from the storage",
                      format_bytes(static_cast<double>(*read.fetched)), format_bytes(static_cast<double>(saved.bytes))),
          "stop whatever else reads these files, or use --direct-io");
    }
    if (number == 1) place.remark_on(read, measured);
    measured.checkpoint.cold_proof = read.proof;
    measured.checkpoint.bytes = saved.bytes;
  }

  void report(Measurements& measured) {
    record_steps(log_, measured);
    measured.latency_ms = {};
    record_peak_memory(*resolved_, measured);
    CheckpointFacts& facts = measured.checkpoint;
    facts.count = log_.total().count;
    facts.job_bytes = layout_.job_bytes();
    facts.write_seconds = log_.total().seconds / static_cast<double>(log_.total().count);
    facts.read_seconds = read_seconds_ / static_cast<double>(log_.total().count);
    if (facts.file_system != "s3") return;
    const RequestMeter::Reading requests = meter_.requests().reading();
    measured.storage.requests = requests.requests;
    measured.storage.retries = requests.retries;
    measured.storage.requests_per_second =
        static_cast<double>(requests.requests) / (log_.total().seconds + read_seconds_);
    measured.storage.first_byte_ms = latencies_of(requests.first_bytes);
  }

  const ResolvedCase* resolved_;
  SupervisorChannel* channel_;
  StateLayout layout_;
  std::vector<StoredPiece> pieces_;
  ReadMeter meter_;
  StepLog log_;
  double read_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Job> checkpoint_job(const ResolvedCase& resolved, RankResources& rank) {
  return std::make_unique<CheckpointJob>(resolved, rank);
}

}  // namespace gradmark
