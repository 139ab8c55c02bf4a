#include "worker/setup/resolved_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text/units.h"
#include "data/storage/store.h"
#include "engines/catalog/abilities.h"
#include "engines/registry.h"
#include "graph/counts.h"
#include "machine/memory.h"
#include "models/fingerprint.h"
#include "onnx/file.h"
#include "options/checkpoints.h"
#include "options/inputs.h"
#include "options/model_of.h"
#include "worker/setup/device.h"
#include "worker/setup/resolve.h"
#include "worker/setup/resolve_batch.h"
#include "worker/setup/resolve_decoder.h"
#include "worker/setup/resolve_engine.h"
#include "worker/setup/resolve_int8.h"
#include "worker/setup/resolve_token_server.h"

namespace gradmark {
namespace {

constexpr int kBenchBatch = 64;

void resolve_sizes(const ModelSize& size, Case& settings) {
  if (size.image_size > 0) settings.size.image_size = size.image_size;
  if (size.sequence_length > 0)
    (size.new_tokens > 0 ? settings.serving.prompt_tokens : settings.size.sequence_length) = size.sequence_length;
  if (size.new_tokens > 0) settings.serving.new_tokens = size.new_tokens;
}

void describe_model(const Graph& graph, const Model& model, ResolvedCase& resolved) {
  resolved.facts = {.parameters = parameter_count(graph), .unit = model.unit, .fingerprint = fingerprint_of(model)};
  if (graph.onnx_file() == nullptr)
    resolved.facts.flops_per_sample = flop_count(graph, resolved.settings.mode) / graph.units;
  if (resolved.settings.size.lora) resolved.facts.trained_parameters = trained_parameter_count(graph);
}

void resolve_input(ResolvedCase& resolved) {
  Case& settings = resolved.settings;
  PipelineOptions& pipeline = resolved.pipeline;
  pipeline.image_size = resolved.size.image_size;
  pipeline.recipe = recipe_for(resolved.model, settings);
  pipeline.stream = {.epochs = settings.length.epochs,
                     .shuffle = settings.mode != Mode::kInfer,
                     .seed = settings.seed,
                     .direct_io = settings.input.direct_io,
                     .keep_cold = settings.input.cache == Cache::kCold,
                     .skip_damaged = settings.input.skip_damaged,
                     .classes = resolved.size.classes,
                     .rank = resolved.placement.rank,
                     .ranks = settings.ranks.value_or(1),
                     .drops_odd_files = settings.searches_ranks};
  if (!settings.reads_data()) return;

  const DataSet& data = resolved.data.emplace(data_set_of(settings, [](double) {}));
  resolved.remarks.notes.insert(resolved.remarks.notes.end(), data.notes.begin(), data.notes.end());
  if (!data.split.empty()) settings.input.split = data.split;
  settings.input.label_offset = data.label_offset;
  settings.input.cache = settings.input.cache.value_or(
      settings.input.data == "sample" && !settings.input.direct_io ? Cache::kWarm : Cache::kAsFound);
  // Small files are bound by latency, and need more requests in flight.
  pipeline.stream.read_threads = settings.input.read_threads.value_or(data.format == DataFormat::kImages ? 16 : 4);
  settings.input.read_threads = pipeline.stream.read_threads;
  pipeline.augment = settings.mode != Mode::kInfer;
  if (settings.input.no_decode) {
    pipeline.output = Output::kLabels;
    settings.input.decode_threads.reset();
    return;
  }
  pipeline.output = settings.mode == Mode::kData ? Output::kFloats : Output::kBytes;
  settings.input.decode_threads = pipeline.decode_threads =
      settings.input.decode_threads.value_or(settings.threads.value_or(1));
}

Weights resolve_weights(const Graph& graph, ResolvedCase& resolved) {
  const Case& settings = resolved.settings;
  std::vector<std::string> fresh;
  const std::optional<std::string> file = weights_for(resolved.model, settings);
  Weights weights =
      file ? load_weights(*file, graph, &fresh) : random_weights(settings.seed, settings.threads.value_or(1));
  if (!file && resolved.model.folder)
    resolved.remarks.notes.emplace_back("the folder has no weights, so they are randomly initialised");
  if (!fresh.empty())
    resolved.remarks.notes.push_back(
        fmt::format("the file lacks {} and {} more, which are randomly initialised", fresh[0], fresh.size() - 1));
  return weights;
}

void load_model(const Graph& graph, ResolvedCase& resolved, RankResources& rank) {
  Weights weights = resolve_weights(graph, resolved);
  resolve_int8(resolved, weights, rank.channel);
  EngineSettings with_peers = resolved.engine_settings;
  with_peers.peers = rank.peers.get();
  rank.model = engine_of(*resolved.engine).load(with_peers, std::move(weights));
}

// The model's FLOPs are those of a request of the mean lengths.
void resolve_language_server(ResolvedCase& resolved, RankResources& rank) {
  const Case::Serving& serving = resolved.settings.serving;
  ModelSize& size = resolved.size;
  size.sequence_length =
      std::midpoint(size.sequence_length, serving.least_prompt_tokens.value_or(size.sequence_length));
  size.new_tokens = std::midpoint(size.new_tokens, serving.least_new_tokens.value_or(size.new_tokens));
  resolved.graph = resolved.graph_for(1);
  describe_model(resolved.graph, resolved.model, resolved);
  resolve_serving_engine(resolved);
  resolve_token_server(resolved.graph, resolved);
  rank.weights = resolve_weights(resolved.graph, resolved);
}

// The first rank of a host preloads the data for all.
void check_room_for_cache(const DataSet& data, ResolvedCase& resolved) {
  std::optional<Cache>& cache = resolved.settings.input.cache;
  const auto free = available_memory();
  if (cache != Cache::kWarm || resolved.placement.host.index > 0 || !free || is_object_url(data.path_of(0))) return;
  const double bytes = data.bytes();
  const auto room = static_cast<double>(*free - resolved.memory.estimated_bytes.value_or(0));
  if (bytes <= room) return;
  resolved.remarks.warnings.push_back(
      {fmt::format("the data ({}) does not fit in the {} of memory left for the page cache, so this run is not warm",
                   format_bytes(bytes), format_bytes(std::max(0.0, room))),
       "use a part of it, such as --data 'DIR/train-000*'"});
  cache = Cache::kAsFound;
}

void check_batch_norm(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.is<op::BatchNorm>() && element_count(node.shape) == node.shape[1]) {
      throw Unsupported(node.name + " would be trained on one value for each channel", "raise --batch or --image-size");
    }
  }
}

void check_fp8(ResolvedCase& resolved) {
  const Graph& graph = resolved.graph;
  double in_fp8 = 0;
  double all = 0;
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    const double flops = flop_count(graph, graph.nodes[id], Phase::kForward);
    all += flops;
    in_fp8 += multiplies_in_fp8(graph, id, resolved.settings.mode) ? flops : 0;
  }
  if (in_fp8 == 0) {
    throw Unsupported(
        "fp8 is for a transformer's linear layers whose widths are multiples of 16, and in training also the tokens of "
        "a batch; this model has none",
        "use --precision bf16, or another --batch or --sequence-length");
  }
  resolved.remarks.notes.push_back(fmt::format(
      "fp8 does {} of the FLOPs, with one scale for each tensor; the rest is in bf16", format_percent(in_fp8 / all)));
}

void resolve_collectives(Case& settings, const std::optional<Gpu>& gpu, RankResources& rank) {
  const bool on_gpu = gpu.has_value();
  settings.exchange.collectives = settings.exchange.collectives.value_or(on_gpu ? Transport::kNccl : Transport::kGloo);
  if (settings.exchange.collectives == Transport::kNccl && gpu && gpu->is_mig_instance()) {
    throw Unsupported("NCCL does not work between MIG instances",
                      "use --collectives gloo, or `gradmark share` for independent tenants");
  }
  settings.exchange.gradient_precision = settings.exchange.gradient_precision.value_or(Precision::kFp32);
  if (settings.exchange.collectives == Transport::kMpi && on_gpu) {
    throw Unsupported("--collectives mpi works only with weights in host memory", "use --collectives nccl");
  }
  if (settings.exchange.collectives == Transport::kMpi && settings.strategy().shard != Shard::kNone)
    throw Unsupported("--shard does not work over MPI", "use --collectives gloo or nccl");
  rank.peers = std::make_unique<MeteredCollectives>(settings.ranks.value_or(1),
                                                    policy_of(*settings.exchange.gradient_precision).activations);
}

// Ranks on different hardware could settle differently, and the result could then describe only one of them.
void check_ranks_agree(const Case& settings, bool on_gpu, SupervisorChannel& channel) {
  const std::vector<std::string> all =
      channel.gather(fmt::format("{} in {} on a {}", settings.engine.value_or("no engine"),
                                 settings.precision.value_or(Precision::kFp32), on_gpu ? "GPU" : "CPU"));
  const auto other = std::ranges::find_if(all, [&](const std::string& one) { return one != all[0]; });
  if (other == all.end()) return;
  throw Unsupported(fmt::format("rank 0 would run {}, and rank {} {}", all[0], other - all.begin(), *other),
                    "name the same for all with --device, --engine and --precision");
}

// A file may differ between nodes, or change during a sweep.
void check_ranks_have_one_model(const ResolvedCase& resolved, SupervisorChannel& channel) {
  const std::vector<std::string> all = channel.gather(resolved.facts.fingerprint.value_or("none"));
  const auto other = std::ranges::find_if(all, [&](const std::string& one) { return one != all[0]; });
  if (other == all.end()) return;
  throw Unsupported(fmt::format("rank {} has another model than rank 0 under that name", other - all.begin()),
                    "copy the same file to every node");
}

}  // namespace

void resolve(ResolvedCase& resolved, RankResources& rank) {
  Case& settings = resolved.settings;
  SupervisorChannel& channel = rank.channel;
  take_device(resolved);
  if (settings.uses_collectives()) resolve_collectives(settings, resolved.machine.gpu, rank);
  if (settings.mode == Mode::kCheck) return;
  if (settings.mode == Mode::kCheckpoint) {
    resolved.facts = {.parameters = StateLayout(settings).parameters(),
                      .unit = "GB/s",
                      .fingerprint = fingerprint_of(model_of(settings))};
    settings.threads.reset();
    return;
  }
  if (settings.mode == Mode::kProbe) {
    resolved.facts.unit = settings.ranks > 1 ? "bus bytes/s" : "FLOP/s";
    return;
  }

  if (resolved.serves() && (settings.ranks > 1 || settings.tenant))
    throw Unsupported("the server scenario is for one process on one device", "use one rank, or another --scenario");

  // With no model, any label will do.
  resolved.model = settings.model ? model_of(settings) : Model{.usual_batch = kBenchBatch, .classes = 1 << 30};
  resolved.remarks.notes.insert(resolved.remarks.notes.end(), resolved.model.notes.begin(), resolved.model.notes.end());
  // A file with no open axis has no length to be labelled with.
  if (is_onnx_file(resolved.model.name) && resolved.model.sequence_length == 0) settings.size.sequence_length.reset();
  resolved.size = size_for(resolved.model, settings);
  if (settings.serves_tokens()) return resolve_language_server(resolved, rank);
  resolve_sizes(resolved.size, settings);
  const Graph one = settings.model ? resolved.graph_for(1) : Graph();
  if (settings.model) {
    describe_model(one, resolved.model, resolved);
    if (settings.computes()) resolve_engine(one, resolved);
  }
  check_ranks_agree(settings, resolved.on_gpu(), channel);
  check_ranks_have_one_model(resolved, channel);
  resolve_input(resolved);
  if (settings.computes()) load_model(one, resolved, rank);
  resolve_batch(resolved, rank);
  resolve_decoder(resolved, channel);
  if (resolved.data) check_room_for_cache(*resolved.data, resolved);
  if (settings.serving.new_tokens) settings.serving.concurrency = settings.batch;
  if (settings.computes()) {
    resolved.graph = resolved.graph_for(settings.batch.value_or(1));
    if (settings.mode == Mode::kTrain) check_batch_norm(resolved.graph);
    if (settings.precision == Precision::kFp8) check_fp8(resolved);
    if (const Strategy strategy = settings.strategy(); strategy.batches_in_flight() > 1 && !strategy.recompute) {
      resolved.remarks.notes.emplace_back(
          "to gather the shards only once per step, all micro-batches go through each block together; --recompute "
          "keeps their activations small");
    }
  }
}

}  // namespace gradmark
