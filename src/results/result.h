#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "machine/health_finding.h"
#include "machine/inventory.h"
#include "options/case.h"
#include "results/checks.h"
#include "results/roofline.h"
#include "results/telemetry.h"

// The members are the keys of a result file; docs/results.md explains each. What is not known is empty, never 0.
namespace gradmark {

constexpr int kSchema = 1;

// `checked` is for a check that ran to its end, whatever it found. It has no throughput.
enum class Status : uint8_t { kValid, kInvalid, kDoesNotFit, kUnsupported, kFailed, kTimeout, kInterrupted, kChecked };
constexpr auto names_of(Status /*tag*/) {
  return std::array{"valid", "invalid", "does_not_fit", "unsupported", "failed", "timeout", "interrupted", "checked"};
}

enum class Origin : uint8_t { kMeasured, kEmulated, kUnsynchronized, kImported, kPublished };
constexpr auto names_of(Origin /*tag*/) {
  return std::array{"measured", "emulated", "unsynchronized", "imported", "published"};
}

// A timed step or, in a long run, a bucket of them. Its `seconds` include its waits, so steps add up to the window.
struct Step {
  // Its start, in seconds from the start of the warm-up.
  double at = 0;
  double seconds = 0;
  double input_wait = 0;
  // For a bucket, the mean.
  std::optional<double> loss;
  int64_t samples = 0;
  int64_t count = 1;
  // With --training-accuracy; for a bucket, its first step's.
  std::optional<double> top1, top5;
};

struct Throughput {
  double value = 0;
  std::optional<double> low;
  std::optional<double> high;
  std::string unit;
};

struct Latencies {
  std::optional<double> p50, p90, p95, p99;
};

enum class StopReason : uint8_t { kSteps, kDuration, kEpochs, kSteady, kTimeLimit, kFault, kAccuracy };
constexpr auto names_of(StopReason /*tag*/) {
  return std::array{"steps", "duration", "epochs", "steady", "time_limit", "fault", "accuracy"};
}

struct Window {
  std::optional<int64_t> steps;
  std::optional<StopReason> stopped_by;
  std::optional<int64_t> warmup_steps;
  std::optional<double> warmup_seconds;
  // From the worker's start to the end of its first step.
  std::optional<double> first_step_seconds;
};

struct ModelFacts {
  std::optional<int64_t> parameters;
  std::optional<double> flops_per_sample;
  std::string unit = "images/s";
  // With LoRA.
  std::optional<int64_t> trained_parameters;
  // Equal for the same architecture, whatever its name or path.
  std::optional<std::string> fingerprint;
};

struct Accuracy {
  std::optional<double> top1, top5;
};

struct Memory {
  // The largest of any rank's.
  std::optional<int64_t> peak_bytes;
  std::optional<int64_t> estimated_bytes;
  // Of a GPU's memory: what LibTorch held, and the estimate for the whole process.
  std::optional<int64_t> device_peak_bytes;
  std::optional<int64_t> device_estimated_bytes;
};

struct TimeShare {
  std::optional<double> compute, input, communication;
};

enum class BottleneckKind : uint8_t { kCompute, kDecode, kStorage, kNetwork, kHost, kMemory, kKvCache };
constexpr auto names_of(BottleneckKind /*tag*/) {
  return std::array{"compute", "decode", "storage", "network", "host", "memory", "kv-cache"};
}

struct Bottleneck {
  std::optional<BottleneckKind> kind;
  std::optional<std::string> why;
  std::optional<std::string> remedy;
};

enum class ColdProof : uint8_t { kDevice, kClient, kNone };
constexpr auto names_of(ColdProof /*tag*/) { return std::array{"device", "client", "none"}; }

struct ReadInterval {
  double at = 0;
  double mb_per_second = 0;
  std::optional<double> p50_ms, p99_ms;
};

struct Storage {
  std::optional<Cache> cache;
  std::optional<ColdProof> cold_proof;
  std::optional<double> cached_before;
  std::optional<int64_t> bytes_from_device;
  std::optional<int64_t> bytes_read;
  // What bytes_from_device must reach in a cold run: bytes_read, less what ranks read in common.
  std::optional<int64_t> distinct_bytes_read;
  std::optional<double> read_mb_per_second;
  Latencies read_latency_ms;
  std::optional<std::string> file_system;
  std::optional<std::string> mount_options;
  bool network = false;
  std::vector<ReadInterval> reads;
  // Of an object store, in the window. Retries are requests that were sent again.
  std::optional<int64_t> requests, retries;
  std::optional<double> requests_per_second;
  Latencies first_byte_ms;
};

struct InputFacts {
  std::optional<std::string> path;
  std::optional<std::string> format;
  std::optional<int64_t> files;
  std::optional<int64_t> skipped_damaged;
  // Shares of the window, as means over the threads.
  std::optional<double> readers_reading, readers_parsing, decoders_busy, decoders_starved;
  // Files in the data's folders that are no part of it, such as images in other formats.
  std::optional<int64_t> left_out_files;
  // On a GPU: whether the batches stayed in its memory, so that no step copied one from the host.
  std::optional<bool> on_device;
  // Whether the readers must inflate the files.
  std::optional<bool> compressed;
  // With --decoder gpu: the share of the window in which it had a batch in hand, and of the images that it took.
  std::optional<double> gpu_decoder_busy, decoded_on_gpu;
};

// One stage of the input pipeline alone.
struct Stage {
  std::string name;
  int threads = 0;
  std::optional<double> images_per_second;
  double mb_per_second = 0;
};

struct Emulation {
  std::optional<double> accelerator_utilization;
  // Empty if the run did not test the storage.
  std::optional<bool> passes;
  // In the last trial of --ranks max: the most that were kept busy, and whether one more was seen to be too many.
  std::optional<int> most_ranks;
  std::optional<bool> found_limit;
};

// Times are means over the checkpoints, each that of the slowest rank.
struct CheckpointFacts {
  std::optional<std::string> path;
  std::optional<std::string> file_system;
  std::optional<int64_t> count;
  // Of one checkpoint's tensors. Under --subset, the second is of the whole job's.
  std::optional<int64_t> bytes, job_bytes;
  // Until the index is durable.
  std::optional<double> write_seconds, write_bytes_per_second;
  std::optional<double> read_seconds, read_bytes_per_second;
  std::optional<ColdProof> cold_proof;
  // The rest are for training. A stall includes any wait for the checkpoint before.
  std::optional<double> stall_seconds, throughput_lost;
  std::optional<int64_t> staging_bytes;
  // Of the last checkpoint and of the restored one: the steps taken until then, warm-up included.
  std::optional<int64_t> step, restored_step;
};

// A stretch of the window, and the share of it in which a rank was not waiting for input.
struct UtilizationSpan {
  double at = 0;
  double seconds = 0;
  double share = 0;
};

// Gradients or weights that travel together.
struct BucketTiming {
  // Of the whole buffer.
  double bytes = 0;
  // How much computing is left until the end of the backward pass when they start, and when they are waited for.
  double lead_seconds = 0;
  double awaited_seconds = 0;
  Collective operation = Collective::kAllReduce;

  // In a ring, each rank sends so many times (ranks - 1) / ranks of the bytes.
  int rounds() const { return operation == Collective::kAllReduce ? 2 : 1; }
};

struct CollectiveTiming {
  int64_t bytes = 0;
  double seconds = 0;
  double bytes_per_second = 0;
  double bus_bytes_per_second = 0;
  // `seconds` is the median of up to five timings. These are their range, unless there was only one.
  std::optional<double> least_seconds, most_seconds;
};

struct Communication {
  std::optional<std::string> transport;
  // The sizes of a step's collectives, and what each rank must send for them.
  std::optional<int64_t> bytes_per_step;
  std::optional<int64_t> sent_bytes_per_step;
  // Over the window: what even the slowest rank of each step had to wait.
  std::optional<double> exposed_seconds;
  // These two are measured after the window, with no compute beside them.
  std::optional<double> bus_bytes_per_second;
  std::optional<double> latency_seconds;
  std::vector<BucketTiming> buckets;
  std::optional<int> straggler;
  // From `gradmark probe`.
  std::vector<CollectiveTiming> sweep;
};

struct ProjectedPoint {
  int ranks = 0;
  double value = 0;
  double low = 0;
  double high = 0;
};

struct Projection {
  std::vector<std::string> assumptions;
  std::vector<ProjectedPoint> points;
};

struct RankFacts {
  int rank = 0;
  std::string host;
  std::string device;
  int64_t steps = 0;
  int64_t samples = 0;
  double seconds = 0;
  double samples_per_second = 0;
  // Seconds over the window.
  double input_wait = 0;
  double communication_wait = 0;
  std::optional<int64_t> peak_bytes;
  // A projection of the final weights, scaled by their norm. Data-parallel ranks must agree on it.
  std::optional<double> weights_fingerprint;
  std::optional<Gpu> gpu;
  // Of that GPU at the end of the window: its PCIe lanes, and how many of its NVLinks are up.
  std::optional<int> pcie_width, nvlinks_up;
  // With real data.
  std::vector<UtilizationSpan> utilization;
};

// How well the host keeps a GPU supplied, in shares of the window.
struct DeviceQueue {
  // Between a step's first operation and its last.
  std::optional<double> busy_share;
  // In steps that the device finished as fast as the host could queue them.
  std::optional<double> starved_share;
  // Whether a step is one replay of a CUDA graph.
  std::optional<bool> captured;
};

// Means over the window's passes through layers of experts.
struct ExpertUse {
  // The busiest expert's tokens over the mean, so that 1 is even.
  std::optional<double> imbalance;
  // The share of experts that got no token.
  std::optional<double> idle_share;
};

struct LossScaling {
  std::optional<int64_t> skipped_steps;
  std::optional<int64_t> skipped_untimed_steps;
  // At the end.
  std::optional<double> scale;
};

// For a tenant that ran together with others.
struct Sharing {
  std::optional<int> tenants;
  // Its rate alone, over this one.
  std::optional<double> slowdown;
  // All tenants' rates.
  std::optional<double> total;
  // The whole device's rate at this tenant's work, and the sum of all tenants' shares of theirs.
  std::optional<double> baseline, gain;
};

enum class RequestFault : uint8_t {
  kConnection,
  kRefused,
  kRateLimited,
  kServerError,
  kTimeout,
  kCut,
  kStreamError,
  kMalformed,
  kTooLong,
  kEmpty
};
constexpr auto names_of(RequestFault /*tag*/) {
  return std::array{"connection", "refused",      "rate_limited", "server_error", "timeout",
                    "cut",        "stream_error", "malformed",    "too_long",     "empty"};
}

struct RequestFailures {
  RequestFault cause = RequestFault::kConnection;
  int64_t count = 0;
  // What went wrong with the first.
  std::string example;
};

// The 95% CI of the metric with this key. An end is empty if there are too few values to bound it.
struct MetricInterval {
  std::string metric;
  std::optional<double> low, high;
};

struct Generation {
  std::optional<double> first_token_mean_ms;
  Latencies first_token_ms;
  std::optional<double> inter_token_mean_ms;
  Latencies inter_token_ms;

  // The rest are a server's. Times and tokens are of the requests that succeeded.
  std::optional<double> tpot_mean_ms, request_mean_ms;
  Latencies tpot_ms, request_ms;
  // All that were sent, and those of them that failed.
  std::optional<int64_t> requests, failed;
  std::vector<RequestFailures> failures;
  // Requests a second that succeeded within the limits.
  std::optional<double> goodput;
  std::optional<int64_t> prompt_tokens, new_tokens;
  std::vector<MetricInterval> intervals;
  // For an endpoint: the prompts' tokens that it had cached, and requests that went again on a new connection.
  std::optional<int64_t> cached_tokens, resent;
  Latencies send_lag_ms;
  std::optional<double> client_cpu_share;
};

// What our own server of a language model did in the window.
struct Batching {
  // Shares of the window: in steps that have a part of a prompt, in the other steps, and on the host between them.
  std::optional<double> prefill_share, decode_share, host_share;
  // Within those two kinds of step. Bytes are of weights and the KV cache.
  std::optional<double> prefill_tokens_per_second, prefill_flops_per_second;
  std::optional<double> decode_tokens_per_second, decode_flops_per_second, decode_bytes_per_second;
  // The last over the measured peak.
  std::optional<double> bandwidth_share;
  // Shares of the window in which a request waited for room in the KV cache, and in the batch.
  std::optional<double> cache_full_share, batch_full_share;
  std::optional<int64_t> weight_bytes, cache_bytes, cache_tokens;
};

// On text that the model itself wrote, with its weights as they are stored.
struct QuantizationLoss {
  std::optional<double> perplexity, unquantized_perplexity;
};

struct ServerTrial {
  // Requests a second, as they arrived.
  double rate = 0;
  // Those that were served; a trial ends once it has failed.
  int64_t requests = 0;
  std::optional<double> p99_ms;
  bool passed = false;
  // Requests a second, as they were answered.
  std::optional<double> served_rate;
  // Whether it failed because its queue grew.
  bool fell_behind = false;

  // The rest are for language models. With fewer than 100 requests, a p99 here is the slowest.
  std::optional<int> concurrency;
  std::optional<int64_t> failed;
  std::optional<double> tokens_per_second, first_token_p99_ms, tpot_p99_ms;
  // Whether it ended early, since it had already failed.
  bool cut_short = false;
  // Of the three figures above, by their keys, where the trial was long enough to give one.
  std::vector<MetricInterval> intervals;
};

struct Serving {
  // These three are the best trial's. The rate is that at which it answered requests.
  std::optional<double> rate;
  std::optional<double> mean_batch;
  std::optional<double> busy_share;
  std::vector<ServerTrial> trials;
  // In a language model's search: the most requests a second that any number of users got.
  std::optional<double> capacity;
};

struct Scoring {
  int64_t step = 0;
  double seconds = 0;
  double top1 = 0;
};

struct Learning {
  // Of training alone.
  std::optional<double> seconds_to_accuracy;
  std::optional<double> scoring_seconds;
  std::optional<int64_t> held_out;
  std::vector<Scoring> scorings;
};

struct Cost {
  std::optional<double> per_hour;
  std::optional<std::string> basis;
  std::optional<double> per_million_samples;
};

// What is said about a case, beside its figures.
struct Remarks {
  // Why it is not valid.
  std::vector<Diagnostic> reasons;
  // What went wrong and left the figure standing, such as weights that could not be saved. Each means exit code 1.
  std::vector<Diagnostic> errors;
  std::vector<Diagnostic> warnings;
  std::vector<std::string> notes;
  // Those of the warnings that are about a device's health.
  std::vector<Diagnostic> health;
  // The same, each with its kind and severity. Older results have only the texts.
  std::vector<HealthFinding> health_findings;

  // Puts the other's after its own.
  void append(const Remarks& other);
};

// What a job measures on one rank, and what the ranks' are merged into.
struct Measurements : Remarks {
  Window window;
  std::vector<Step> steps;
  std::vector<RankFacts> ranks;
  Latencies latency_ms;
  Generation generation;
  Serving serving;
  Batching batching;
  QuantizationLoss quantization;
  Learning learning;
  Accuracy accuracy;
  LossScaling loss_scaling;
  ExpertUse experts;
  DeviceQueue queue;
  Memory memory;
  InputFacts input;
  Storage storage;
  std::vector<Stage> stages;
  Emulation emulation;
  CheckpointFacts checkpoint;
  Communication communication;
  Telemetry telemetry;
  Peak peak;
  std::vector<ProbedPeak> peaks;
  std::vector<PairMatrix> pairs;
  std::vector<CheckOutcome> checks;
  std::vector<HostInventory> inventory;
  std::optional<Profile> profile;
  // Of the check after the window, in relative L2.
  std::optional<double> arithmetic_error;
};

// A case, what was measured of it, and what follows from that.
struct Result : Measurements {
  int schema = kSchema;
  Status status = Status::kFailed;

  Origin origin = Origin::kMeasured;
  // UTC, as ISO 8601.
  std::string started;
  // Unique to this result, and to the command that measured it. Older results and imported logs have neither.
  std::optional<std::string> id, run;
  // "case" in the file.
  Case settings;
  Requested requested;
  std::optional<SuitePlace> suite;
  ModelFacts model;
  Machine machine;
  std::map<std::string, std::string> software;

  // The analysis works these out.
  std::optional<int64_t> samples;
  std::optional<double> seconds;
  std::optional<Throughput> throughput;
  std::optional<double> throughput_per_rank;
  std::optional<double> flops_per_second;
  TimeShare time_share;
  Bottleneck bottleneck;
  Sharing sharing;
  std::optional<Projection> projection;
  Cost cost;

  bool is_check() const { return settings.mode == Mode::kCheck; }
  bool on_gpu() const { return machine.gpu.has_value(); }
};

// A result for a case that has not run yet, on this machine and now.
Result blank_result(const PlannedCase& planned);

// 32 random hexadecimal digits, for Result::id and Result::run.
std::string random_id();

Diagnostic reason_from(const std::exception& error);
// By the kind of error.
Status status_from(const std::exception& error);

}  // namespace gradmark
