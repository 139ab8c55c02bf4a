#include "worker/settle.h"

#include <fmt/format.h>

#include <algorithm>

#include "engines/gpu.h"
#include "engines/registry.h"
#include "engines/torch/torch_engine.h"
#include "graph/counts.h"
#include "machine/memory.h"
#include "models/catalog.h"
#include "run/inputs.h"
#include "worker/batch_size.h"
#include "worker/gpu_batch.h"
#include "worker/step_runner.h"

namespace gradmark {
namespace {

constexpr int kBenchBatch = 64;
constexpr int kBenchImageSize = 224;
// Generated code, threads' stacks and library buffers, which no count of tensors covers.
constexpr double kRuntimeBytes = 100e6;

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

// Whether two real steps run, with room left for what a real run adds.
bool fits_on_gpu(const Model& model, int batch, const Settled& settled, const Case& settings) {
  bool fits = true;
  try {
    const Graph graph = model.build(batch, settled.pipeline.image_size);
    // The exchange's buckets and NCCL's buffers, and holes that the allocator leaves over many steps.
    const int64_t spare =
        free_gpu_memory() / 32 + (settings.uses_collectives() ? 8 * parameter_count(graph) + 500'000'000 : 0);
    const auto held = hold_device_memory(settled.engine_settings.device, spare);
    SyntheticBatch synthetic(batch, settled.pipeline.image_size, model.classes, Random{0});
    const auto workload = settled.engine->load(graph, settled.engine_settings, random_weights(0));
    for (int step = 0; step < workload->depth(); ++step) workload->step(inputs_of(synthetic.next()));
  } catch (const std::exception& error) {
    if (!is_out_of_device_memory(error)) throw;
    fits = false;
  }
  release_gpu_memory();
  return fits;
}

double estimate_on_gpu(const Model& model, int batch, const Settled& settled) {
  const EngineSettings& settings = settled.engine_settings;
  return gpu_memory_estimate(model.build(batch, settled.pipeline.image_size), settings.mode, settings.precision,
                             settings.optimizer);
}

int batch_on_gpu(const Model& model, const Settled& settled, const Case& settings, Uplink& uplink) {
  return choose_gpu_batch(settings, {.usual = model.usual_batch,
                                     .free = static_cast<double>(free_gpu_memory()),
                                     .estimate = [&](int batch) { return estimate_on_gpu(model, batch, settled); },
                                     .fits =
                                         [&](int batch) {
                                           uplink.progress(fmt::format("trying batch {}", batch));
                                           return fits_on_gpu(model, batch, settled, settings);
                                         }});
}

void settle_batch(const Model* model, const Placement& placement, bool on_gpu, Uplink& uplink, Settled& settled,
                  Result& result) {
  Case& settings = result.settings;
  const int side = settled.pipeline.image_size;
  const auto needed = [&](int batch) {
    PipelineOptions pipeline = settled.pipeline;
    pipeline.batch = batch;
    double bytes = kRuntimeBytes + (settled.data ? Pipeline::memory_needed(pipeline) : 0);
    if (settled.engine == nullptr || model == nullptr) return bytes;
    const Graph graph = model->build(batch, side);
    // The buckets of the exchange are about one more copy of the gradients.
    if (settings.uses_collectives() && !on_gpu) bytes += 4 * static_cast<double>(parameter_count(graph));
    return bytes + settled.engine->host_bytes(graph, settled.engine_settings);
  };
  BatchLimits limits{.usual = model != nullptr ? model->usual_batch : kBenchBatch, .needed = needed};
  if (settled.engine != nullptr && !on_gpu) limits.cpu_threads = settings.threads;
  if (const auto free = available_memory()) limits.free = static_cast<double>(*free) / placement.host.count;

  const bool model_on_gpu = on_gpu && model != nullptr;
  const int own = model_on_gpu ? batch_on_gpu(*model, settled, settings, uplink) : choose_batch(settings, limits);
  // Every rank has looked at the free memory before any goes on to take it.
  int batch = own;
  for (const std::string& theirs : uplink.gather(std::to_string(own)))
    batch = std::min(batch, parse_number<int>(theirs).value_or(own));
  if (settings.batch_rule == BatchRule::kUsual && batch < limits.usual) settings.batch_rule = BatchRule::kLowered;
  settings.batch = settled.pipeline.batch = batch;
  result.memory.estimated_bytes = std::llround(needed(batch)) + resident_memory().value_or(0);
  if (model_on_gpu) result.memory.device_estimated_bytes = std::llround(estimate_on_gpu(*model, batch, settled));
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
  settle_batch(model, placement, on_gpu, uplink, settled, result);
  if (model != nullptr && settings.computes()) {
    settled.graph = model->build(settled.pipeline.batch, side);
    if (settings.mode == Mode::kTrain) check_batch_norm(settled.graph);
  }
  return settled;
}

}  // namespace gradmark
