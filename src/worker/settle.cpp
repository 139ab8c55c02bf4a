#include "worker/settle.h"

#include <fmt/format.h>

#include <algorithm>

#include "engines/registry.h"
#include "graph/counts.h"
#include "models/catalog.h"
#include "run/inputs.h"
#include "worker/settle_batch.h"

namespace gradmark {
namespace {

constexpr int kBenchImageSize = 224;

Optimizer settle_optimizer(Case& settings) {
  Optimizer optimizer{.kind = settings.optimizer.value_or(OptimizerKind::kMomentum)};
  optimizer.learning_rate = settings.learning_rate.value_or(optimizer.is_adaptive() ? 1e-4 : 0.01);
  optimizer.weight_decay = settings.weight_decay.value_or(optimizer.weight_decay);
  if (settings.mode == Mode::kTrain) {
    settings.optimizer = optimizer.kind;
    settings.learning_rate = optimizer.learning_rate;
    settings.weight_decay = optimizer.weight_decay;
  }
  return optimizer;
}

// Takes the first engine and precision, in order of preference, that can run the graph.
void settle_engine(const Graph& graph, bool on_gpu, Settled& settled, Result& result) {
  Case& settings = result.settings;
  std::vector<std::string> engines{settings.engine.value_or("auto")};
  if (engines[0] == "auto")
    engines = on_gpu ? std::vector<std::string>{"torch"} : std::vector<std::string>{"tuned", "torch"};
  Precision precision = settings.precision.value_or(on_gpu ? Precision::kAmp : Precision::kFp32);
  if (precision == Precision::kAmp)
    precision = on_gpu && settled.engine_settings.capability < kAmpere ? Precision::kFp16 : Precision::kBf16;
  settings.precision = settled.engine_settings.precision = precision;

  std::optional<std::string> first_obstacle;
  for (const std::string& name : engines) {
    const Engine& engine = engine_named(name, settled.engine_settings.device);
    if (auto obstacle = engine.obstacle(graph, settled.engine_settings)) {
      if (!first_obstacle) first_obstacle = std::move(obstacle);
      continue;
    }
    if (first_obstacle)
      result.notes.push_back(fmt::format("the engine is {}: {}", name, split(*first_obstacle, ';')[0]));
    settings.engine = name;
    settled.engine = &engine;
    result.machine.instruction_set = engine.instruction_set();
    result.software.merge(engine.libraries());
    if (settings.isa && !engine.instruction_set().starts_with(*settings.isa)) {
      throw Unsupported(
          fmt::format("--isa {} was asked for, and this CPU gives {}", *settings.isa, engine.instruction_set()),
          "drop --isa");
    }
    return;
  }
  throw Unsupported(first_obstacle.value_or(""));
}

void settle_input(const Placement& placement, int classes, Settled& settled, Result& result) {
  Case& settings = result.settings;
  PipelineOptions& pipeline = settled.pipeline;
  pipeline.image_size = settings.image_size.value_or(kBenchImageSize);
  pipeline.stream = {.epochs = settings.epochs,
                     .shuffle = settings.mode != Mode::kInfer,
                     .seed = settings.seed,
                     .direct_io = settings.direct_io,
                     .keep_cold = settings.cache == Cache::kCold,
                     .skip_damaged = settings.skip_damaged,
                     .classes = classes,
                     .rank = placement.rank,
                     .ranks = settings.ranks.value_or(1)};
  if (!settings.reads_data()) return;

  const DataSet& data = settled.data.emplace(data_set_of(settings, [](double) {}));
  result.notes.insert(result.notes.end(), data.notes.begin(), data.notes.end());
  if (!data.split.empty()) settings.split = data.split;
  settings.label_offset = data.label_offset;
  settings.cache =
      settings.cache.value_or(settings.data == "sample" && !settings.direct_io ? Cache::kWarm : Cache::kAsFound);
  // Small files are bound by latency, and need more requests in flight.
  pipeline.stream.read_threads = settings.read_threads.value_or(data.format == DataFormat::kImages ? 16 : 4);
  settings.read_threads = pipeline.stream.read_threads;
  pipeline.augment = settings.mode != Mode::kInfer;
  if (settings.no_decode) {
    pipeline.output = Output::kLabels;
    settings.decode_threads.reset();
    return;
  }
  pipeline.output = settings.mode == Mode::kData ? Output::kFloats : Output::kBytes;
  settings.decode_threads = pipeline.decode_threads = settings.decode_threads.value_or(settings.threads.value_or(1));
}

void check_batch_norm(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.is<op::BatchNorm>() && element_count(node.shape) == node.shape[1]) {
      throw Unsupported(node.name + " would be trained on one value for each channel", "raise --batch or --image-size");
    }
  }
}

// Ranks on different hardware could settle differently, and the result could then describe only one of them.
void check_ranks_agree(const Case& settings, bool on_gpu, Uplink& uplink) {
  const std::vector<std::string> all =
      uplink.gather(fmt::format("{} in {} on a {}", settings.engine.value_or("no engine"),
                                settings.precision.value_or(Precision::kFp32), on_gpu ? "GPU" : "CPU"));
  const auto other = std::ranges::find_if(all, [&](const std::string& one) { return one != all[0]; });
  if (other == all.end()) return;
  throw Unsupported(fmt::format("rank 0 would run {}, and rank {} {}", all[0], other - all.begin(), *other),
                    "name the same for all with --device, --engine and --precision");
}

}  // namespace

Settled settle(const Placement& placement, Uplink& uplink, Result& result) {
  Case& settings = result.settings;
  Settled settled{.device = take_device(placement, result)};
  const std::optional<Gpu>& gpu = settled.device.gpu;
  const bool on_gpu = gpu.has_value();
  settled.engine_settings = {.mode = settings.mode,
                             .device = settled.device.for_engines,
                             .capability = gpu ? gpu->capability.value_or(0) : 0,
                             .threads = settings.threads.value_or(1)};
  if (settings.uses_collectives()) {
    settings.collectives = settings.collectives.value_or(on_gpu ? Transport::kNccl : Transport::kGloo);
    if (settings.collectives == Transport::kNccl && gpu && gpu->is_mig_instance()) {
      throw Unsupported("NCCL does not work between MIG instances",
                        "use --collectives gloo, or `gradmark share` for independent tenants");
    }
    settings.gradient_precision = settings.gradient_precision.value_or(Precision::kFp32);
    if (settings.collectives == Transport::kMpi && on_gpu) {
      throw Unsupported("--collectives mpi works only with weights in host memory", "use --collectives nccl");
    }
  }
  if (settings.mode == Mode::kProbe) return settled;

  const Model* model = settings.model ? &find_model(*settings.model) : nullptr;
  const int side = settings.image_size.value_or(model != nullptr ? model->image_size : kBenchImageSize);
  settings.image_size = side;
  if (model != nullptr) {
    const Graph one = model->build(1, side);
    result.model = {parameter_count(one), flop_count(one, settings.mode), model->unit};
    if (settings.computes()) {
      settled.engine_settings.optimizer = settle_optimizer(settings);
      settle_engine(one, on_gpu, settled, result);
    }
  }
  check_ranks_agree(settings, on_gpu, uplink);
  // With no model, any label will do.
  settle_input(placement, model != nullptr ? model->classes : 1 << 30, settled, result);
  settle_batch(model, placement, uplink, settled, result);
  if (model != nullptr && settings.computes()) {
    settled.graph = model->build(settled.pipeline.batch, side);
    if (settings.mode == Mode::kTrain) check_batch_norm(settled.graph);
  }
  return settled;
}

}  // namespace gradmark
