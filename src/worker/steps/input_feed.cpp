#include "worker/steps/input_feed.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text/units.h"
#include "data/pipeline/page_cache.h"
#include "data/pipeline/stages.h"
#include "data/storage/store.h"
#include "machine/memory.h"
#include "results/step_log.h"

namespace gradmark {
namespace {

constexpr double kStageSeconds = 2;
constexpr double kMostlyCached = 0.95;

std::string what_objects_prove(const Case& settings) {
  std::string text = "objects are not cached on this machine, so every byte came from the server";
  if (settings.input.direct_io) text += " and --direct-io changes nothing";
  return text + (settings.input.cache == Cache::kWarm ? "; warm means only that each was read once before"
                                                      : "; whether that read them from its disks is not known");
}

std::string what_fuse_proves(const Case& settings, const Mount& mount) {
  return fmt::format(
      "{} the kernel's page cache, but the program behind {} may keep a cache of its own, which gradmark "
      "can neither see nor clear",
      settings.input.direct_io ? "the reads went past" : "the files were evicted from", mount.type);
}

}  // namespace

InputFeed::InputFeed(const ResolvedCase& resolved, SupervisorChannel& channel)
    : resolved_(&resolved), channel_(&channel) {
  if (!resolved_->data) return;
  const DataSet& set = *resolved_->data;
  describe_storage(set);
  if (cold() && mount_ && mount_->is_memory()) {
    throw InvalidRun(
        fmt::format("the data is on {}, which keeps files in memory, so it cannot be read cold", mount_->type),
        "put it on the storage that you want to test");
  }
  if (settings().input.cache == Cache::kWarm && resolved.placement.host.index == 0) warm_cache(set);
  if (settings().mode == Mode::kData && settings().ranks == 1) time_stages(set);
  if (!cold()) own_.storage.cached_before = cached_share(set);
}

void InputFeed::describe_storage(const DataSet& data) {
  const fs::path folder = reads_objects() || data.folder.empty() ? data.folder : fs::absolute(data.folder);
  own_.input = {.path = folder.empty() ? settings().input.data : folder.string(),
                .format = name_of(data.format),
                .files = std::ssize(data.files)};
  own_.input.left_out_files = data.left_out;
  own_.input.compressed = data.compressed;
  Storage& storage = own_.storage;
  storage.cache = settings().input.cache;
  if (reads_objects()) {
    storage.file_system = "s3";
    storage.network = true;
    own_.notes.push_back(what_objects_prove(settings()));
    return;
  }
  mount_ = mount_of(data.path_of(0));
  if (!mount_) return;
  storage.file_system = mount_->type;
  storage.mount_options = mount_->options;
  storage.network = mount_->is_network();
  if (mount_->is_fuse() && (cold() || settings().input.direct_io))
    own_.notes.push_back(what_fuse_proves(settings(), *mount_));
}

bool InputFeed::reads_objects() const { return is_object_url(settings().input.data); }

void InputFeed::warm_cache(const DataSet& data) {
  channel_->progress(reads_objects() ? "reading each object once" : "loading the data into the page cache");
  preload(data, resolved_->pipeline.stream.read_threads);
  if (const auto share = cached_share(data); share && *share < kMostlyCached) {
    own_.warnings.push_back(
        {fmt::format("only {} of the data stayed in the page cache after preloading, so this run is not fully warm",
                     format_percent(*share)),
         "free some memory, or check that the file system caches"});
  }
}

void InputFeed::time_stages(const DataSet& data) {
  const double seconds = std::min(kStageSeconds, settings().length.duration.value_or(kStageSeconds));
  const auto record = [&](const std::string& name, const StageRate& rate) {
    own_.stages.push_back({name, rate.threads, rate.images ? std::optional(*rate.images / rate.seconds) : std::nullopt,
                           rate.bytes / rate.seconds / 1e6});
  };
  channel_->progress("timing reads alone");
  if (cold()) evict(data);
  record("read", time_reading(data, resolved_->pipeline.stream, seconds));
  channel_->progress("timing parsing alone");
  record("parse", time_parsing(data, resolved_->pipeline.stream, seconds / 2));
  if (resolved_->pipeline.output == Output::kLabels) return;
  channel_->progress("timing decoding alone");
  record("decode and augment", time_decoding(data, resolved_->pipeline, seconds));
}

Pipeline& InputFeed::pipeline(const DataSet& data) {
  return pipeline_ ? *pipeline_ : pipeline_.emplace(data, resolved_->pipeline);
}

SyntheticInputs& InputFeed::synthetic_inputs() {
  if (synthetic_) return *synthetic_;
  return synthetic_.emplace(
      resolved_->graph_for(resolved_->pipeline.batch),
      Random{resolved_->pipeline.stream.seed, static_cast<uint64_t>(resolved_->pipeline.stream.rank)});
}

void InputFeed::go_on_from(const FeedPosition& position) {
  while (position_.synthetic < position.synthetic) synthetic();
  if (!resolved_->data || position.real == 0) return;
  channel_->progress("finding the checkpoint's place in the data");
  PipelineOptions options = resolved_->pipeline;
  options.skipped_batches = position_.real = position.real;
  pipeline_.emplace(*resolved_->data, options);
}

StepBatch InputFeed::synthetic() {
  ++position_.synthetic;
  return resolved_->graph.nodes.empty() ? StepBatch{.units = resolved_->pipeline.batch}
                                        : next_step_batch(synthetic_inputs());
}

void InputFeed::keep_on_device(Workload& workload) {
  const bool stays = !resolved_->data && settings().serving.scenario != Scenario::kSingleStream &&
                     workload.keep_on_device(synthetic_inputs().constant_arrays());
  own_.input.on_device = stays;
  if (stays)
    own_.notes.emplace_back("the synthetic input stays in the GPU's memory, so no step copies it from the host");
}

StepBatch InputFeed::untimed() {
  std::optional<StepBatch> batch = starts_empty() ? std::nullopt : next();
  return batch ? std::move(*batch) : synthetic();
}

StepBatch InputFeed::padding() { return {synthetic().inputs, 0}; }

std::optional<StepBatch> InputFeed::next() {
  if (!resolved_->data) return synthetic();
  const Batch* batch = pipeline(*resolved_->data).next();
  position_.real += batch != nullptr ? 1 : 0;
  return batch != nullptr ? std::optional(step_batch_of(*batch)) : std::nullopt;
}

void InputFeed::prepare_window() {
  if (!resolved_->data || !cold()) return;
  channel_->progress("evicting the data from the page cache");
  // No rank may still be reading when another evicts.
  channel_->gather();
  evict(*resolved_->data);
  own_.storage.cached_before = cached_share(*resolved_->data);
}

void InputFeed::open_window() {
  if (!resolved_->data) return;
  if (mount_) fetched_before_ = bytes_fetched(*mount_);
  if (!pipeline_) return;
  pipeline_->stream().meter().restart();
  decoders_before_ = pipeline_->decoder_time();
  readers_before_ = pipeline_->stream().reader_seconds();
}

void InputFeed::close_window(double start, double seconds) {
  if (!resolved_->data || !pipeline_ || seconds <= 0) return;
  RecordStream& stream = pipeline_->stream();
  const ReadMeter::Reading reading = stream.meter().reading();
  Storage& storage = own_.storage;
  storage.bytes_read = reading.bytes;
  storage.distinct_bytes_read = std::llround(reading.own_bytes);
  storage.read_latency_ms = latencies_of(reading.latencies);
  for (const ReadMeter::Interval& interval : reading.intervals) {
    storage.reads.push_back({start + interval.at, interval.bytes_per_second / 1e6, interval.p50_ms, interval.p99_ms});
  }
  if (const auto fetched = mount_ ? bytes_fetched(*mount_) : std::nullopt; fetched && fetched_before_) {
    storage.bytes_from_device = *fetched - *fetched_before_;
  }
  if (reads_objects()) {
    const RequestMeter::Reading requests = stream.meter().requests().reading();
    storage.bytes_from_device = requests.bytes_received;
    storage.requests = requests.requests;
    storage.requests_per_second = static_cast<double>(requests.requests) / seconds;
    storage.retries = requests.retries;
    storage.first_byte_ms = latencies_of(requests.first_bytes);
  }
  if (cold()) {
    storage.cold_proof = storage.network ? ColdProof::kClient : ColdProof::kDevice;
    if (!storage.bytes_from_device) storage.cold_proof = ColdProof::kNone;
  }

  InputFacts& input = own_.input;
  const auto share = [&](double thread_seconds, int threads) {
    return std::clamp(thread_seconds / seconds / std::max(1, threads), 0.0, 1.0);
  };
  const Pipeline::DecoderTime decoders = pipeline_->decoder_time();
  input.readers_reading = share(reading.seconds, stream.readers());
  input.readers_parsing = share(stream.reader_seconds() - readers_before_ - reading.seconds, stream.readers());
  input.decoders_busy = share(decoders.busy - decoders_before_.busy, resolved_->pipeline.decode_threads);
  input.decoders_starved = share(decoders.starved - decoders_before_.starved, resolved_->pipeline.decode_threads);
  if (resolved_->pipeline.make_decoder) {
    input.gpu_decoder_busy = share(decoders.device_busy - decoders_before_.device_busy, 1);
    // From the start, since a short window may use only batches that were ready before it.
    if (const int64_t all = decoders.on_device + decoders.on_host; all > 0)
      input.decoded_on_gpu = static_cast<double>(decoders.on_device) / static_cast<double>(all);
  }
  input.skipped_damaged = stream.skipped();
  if (const auto records = stream.records_per_epoch(); records && *records < resolved_->pipeline.batch) {
    own_.notes.push_back(fmt::format("the data has {}{}, fewer than a batch, so it wraps round",
                                     format_count(*records, "image"),
                                     resolved_->pipeline.stream.ranks > 1 ? " for this rank" : ""));
  }
}

void InputFeed::report(Measurements& measured) const {
  measured.append(own_);
  measured.input = own_.input;
  measured.storage = own_.storage;
  measured.stages = own_.stages;
}

void InputFeed::stop() {
  if (pipeline_) pipeline_->stream().stop();
}

}  // namespace gradmark
