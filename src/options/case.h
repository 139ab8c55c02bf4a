#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "engines/catalog/catalog.h"
#include "graph/settings.h"
#include "machine/device_spec.h"
#include "options/suite_place.h"

namespace gradmark {

// Where the batch size comes from. `usual` is the model's own, and becomes `lowered` if the device calls for less.
enum class BatchRule : uint8_t { kGiven, kUsual, kLowered, kMax };
constexpr auto names_of(BatchRule /*tag*/) { return std::array{"given", "usual", "lowered", "max"}; }

enum class Cache : uint8_t { kCold, kWarm, kAsFound };
constexpr auto names_of(Cache /*tag*/) { return std::array{"cold", "warm", "as-found"}; }

enum class JpegDecoder : uint8_t { kAuto, kCpu, kGpu };
constexpr auto names_of(JpegDecoder /*tag*/) { return std::array{"auto", "cpu", "gpu"}; }

// `always` is an all-reduce even with one rank, which tests the library on a single device.
enum class Sync : uint8_t { kAllReduce, kNone, kAlways };
constexpr auto names_of(Sync /*tag*/) { return std::array{"all-reduce", "none", "always"}; }

enum class Transport : uint8_t { kGloo, kNccl, kMpi };
constexpr auto names_of(Transport /*tag*/) { return std::array{"gloo", "nccl", "mpi"}; }

enum class SharePhase : uint8_t { kAlone, kTogether };
constexpr auto names_of(SharePhase /*tag*/) { return std::array{"alone", "together"}; }

enum class Scenario : uint8_t { kOffline, kSingleStream, kServer };
constexpr auto names_of(Scenario /*tag*/) { return std::array{"offline", "single-stream", "server"}; }

// Of OpenAI's API.
enum class Api : uint8_t { kChat, kCompletions };
constexpr auto names_of(Api /*tag*/) { return std::array{"chat", "completions"}; }

// Another tool's crops and normalisation, in place of the model's own.
enum class Preprocessing : uint8_t { kTfCnnBenchmarks, kNvidia };
constexpr auto names_of(Preprocessing /*tag*/) { return std::array{"tf_cnn_benchmarks", "nvidia"}; }

// One point of a sweep. As it is planned, "auto" and empty members are still open; the worker resolves them, and in a
// result what is still empty does not apply. Each member has a row in table.cpp.
struct Case {
  struct Size {
    std::optional<int> image_size, classes, sequence_length, lora;
    std::optional<std::string> config, shape;

    bool operator==(const Size&) const = default;
  };

  struct Serving {
    std::optional<Scenario> scenario;
    // Seconds.
    std::optional<double> latency_limit;
    std::optional<int> prompt_tokens, new_tokens, concurrency;
    // For a range of lengths, which then ends at those above.
    std::optional<int> least_prompt_tokens, least_new_tokens;
    // Requests a second.
    std::optional<double> rate;
    // Seconds.
    std::optional<double> ttft_limit, tpot_limit, request_timeout;
    std::optional<Quantize> quantize;
    // Bytes.
    std::optional<int64_t> kv_cache;
    std::optional<int> prefill_chunk;

    double seconds_for_request() const { return request_timeout.value_or(300); }
    bool has_token_limits() const { return ttft_limit || tpot_limit; }
    bool operator==(const Serving&) const = default;
  };

  // A server of the user's.
  struct Endpoint {
    std::optional<std::string> url;
    std::optional<Api> api;
    std::optional<std::string> prompts;
    bool verbatim = false;
    std::optional<int> shared_prefix;

    bool operator==(const Endpoint&) const = default;
  };

  struct Training {
    std::optional<OptimizerKind> optimizer;
    std::optional<double> learning_rate, weight_decay, until_accuracy;
    bool training_accuracy = false;
    std::optional<std::string> save;
    std::optional<int> accumulate;
    bool recompute = false;

    bool operator==(const Training&) const = default;
  };

  struct Input {
    std::string data = "synthetic";
    std::optional<std::string> split;
    std::optional<Preprocessing> preprocessing;
    bool distortions = false;
    std::optional<int> label_offset;
    std::optional<Cache> cache;
    std::optional<int> read_threads, decode_threads;
    std::optional<JpegDecoder> decoder;
    bool direct_io = false;
    bool skip_damaged = false;
    bool no_decode = false;
    // The warm local copy that other cases are set beside.
    bool baseline = false;
    std::optional<std::string> before_case;

    bool operator==(const Input&) const = default;
  };

  struct Exchange {
    std::optional<Sync> sync;
    std::optional<Transport> collectives;
    std::optional<Precision> gradient_precision;
    std::optional<int> project;
    // Bytes a second.
    std::optional<double> project_bandwidth;
    std::optional<Shard> shard;
    // What `probe` times.
    std::optional<Collective> operation;
    bool pairs = false;

    bool operator==(const Exchange&) const = default;
  };

  struct Checkpoints {
    // Where `checkpoint` writes, and where training does.
    std::optional<std::string> to, training_to;
    std::optional<int64_t> every;
    bool async = false;
    std::optional<std::string> restore;
    bool subset = false;
    // With `subset`: the ranks of the whole job, of which `ranks` are one host's.
    std::optional<int> job_ranks;
    bool keep = false;

    bool operator==(const Checkpoints&) const = default;
  };

  struct Length {
    // At most one of these four is set.
    std::optional<int64_t> steps, requests;
    std::optional<double> duration;
    std::optional<int64_t> epochs;
    std::optional<int64_t> warmup;
    std::optional<double> timeout;

    bool operator==(const Length&) const = default;
  };

  struct System {
    std::optional<std::string> label, isa, price, wrap, worker;
    std::optional<std::map<std::string, std::string>> tags;

    bool operator==(const System&) const = default;
  };

  Mode mode = Mode::kTrain;
  std::optional<std::string> model;
  std::optional<std::string> engine = kAutoEngine;
  DeviceSpec device;
  std::optional<Precision> precision;
  bool nearest_precision = false;
  // For each rank.
  std::optional<int> batch;
  BatchRule batch_rule = BatchRule::kUsual;
  // Gigabytes of a GPU's memory, to the usual batch there.
  std::optional<std::map<int, int>> batch_for;
  std::optional<int> ranks;
  // Whether it is a trial of --ranks max.
  bool searches_ranks = false;
  std::optional<int> threads;
  bool no_oversubscribe = false;
  std::optional<std::string> weights;
  uint64_t seed = 0;
  // Images a second for each rank, in place of compute.
  std::optional<double> emulate;
  bool profile = false;

  Size size;
  Serving serving;
  Endpoint endpoint;
  Training training;
  Input input;
  Exchange exchange;
  Checkpoints checkpoints;
  Length length;
  System system;

  // Which of the repeats this is, from 1.
  int repeat = 1;
  // Whether rank 0 sends each timed step to the supervisor as it ends.
  bool streams_steps = false;
  // Under `share`. Tenants count from 1.
  std::optional<int> tenant;
  std::optional<SharePhase> phase;
  // With Mode::kCheck.
  std::optional<CheckStage> check;

  bool operator==(const Case&) const = default;

  bool reads_data() const { return input.data != "synthetic"; }
  // Whether gradmark runs a model itself.
  bool computes() const { return (mode == Mode::kTrain || mode == Mode::kInfer) && !emulate && !endpoint.url; }
  // Whether it puts load on a server of a language model, our own or an endpoint.
  bool serves_tokens() const { return serving.scenario == Scenario::kServer && serving.new_tokens; }
  // Whether the ranks take every step together.
  bool in_lockstep() const { return mode == Mode::kTrain && uses_collectives(); }
  Strategy strategy() const {
    const Shard shard = in_lockstep() ? exchange.shard.value_or(Shard::kNone) : Shard::kNone;
    return {shard, shard == Shard::kNone ? 1 : ranks.value_or(1), training.accumulate.value_or(1), training.recompute};
  }
  bool uses_collectives() const {
    return (ranks > 1 || exchange.sync == Sync::kAlways) && exchange.sync != Sync::kNone &&
           (mode == Mode::kTrain || tests_hardware());
  }
  bool tests_hardware() const { return mode == Mode::kProbe || mode == Mode::kCheck; }
};

// "128", or "128-1024".
std::string lengths_text(const std::optional<int>& least, int most);

// Flat, under the options' names.
void to_json(Json& json, const Case& settings);
void from_json(const Json& json, Case& settings);

// Option name to value, as they were asked for.
using Requested = std::map<std::string, std::string>;

// A case as it was requested. The worker makes a ResolvedCase of it.
struct PlannedCase {
  Case settings;
  Requested requested;
  std::optional<SuitePlace> suite;
};

}  // namespace gradmark
