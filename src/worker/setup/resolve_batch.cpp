#include "worker/setup/resolve_batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <forward_list>

#include "device/gpu.h"
#include "engines/registry.h"
#include "engines/torch/torch_engine.h"
#include "graph/counts.h"
#include "graph/memory.h"
#include "graph/synthetic.h"
#include "machine/memory.h"
#include "onnx/file.h"
#include "worker/setup/batch_size.h"
#include "worker/setup/gpu_batch.h"

namespace gradmark {
namespace {

constexpr int kUsualServerBatch = 32;
// Generated code, threads' stacks and library buffers, which no count of tensors covers.
constexpr double kRuntimeBytes = 50e6;
// An engine may compile the graph to size it, so larger batches are extrapolated from this one and its half.
constexpr int kLargestSizedBatch = 32;

// One that is too large to count would not fit anyway.
int step_batch(int batch, const Case& settings) {
  return static_cast<int>(std::min<int64_t>(int64_t{batch} * settings.strategy().accumulate, 1 << 30));
}

std::vector<Graph> graphs_for(int largest, const ResolvedCase& resolved) {
  std::vector<Graph> graphs;
  for (const int batch : resolved.batches_for(largest)) graphs.push_back(resolved.graph_for(batch));
  return graphs;
}

// The buckets of the exchange are one more copy of the gradients. A step by blocks counts its own.
int64_t bucket_bytes_for(const Graph& graph, const Case& settings) {
  return settings.uses_collectives() && settings.strategy().is_plain() ? 4 * trained_parameter_count(graph) : 0;
}

// Whether a few real steps run, with room left for what a real run adds.
bool fits_on_gpu(int batch, const ResolvedCase& resolved, const Case& settings) {
  bool fits = true;
  try {
    const Graph graph = resolved.graph_for(batch);
    // The exchange's buckets and NCCL's buffers, and holes that the allocator leaves over many steps.
    const int64_t spare = free_gpu_memory() / 32 +
                          (settings.uses_collectives() ? 2 * bucket_bytes_for(graph, settings) + 500'000'000 : 0);
    const auto held = hold_device_memory(resolved.engine_settings.device, spare);
    const auto model =
        engine_of(*resolved.engine).load(resolved.engine_settings, random_weights(0, resolved.engine_settings.threads));
    // They are destroyed from the last to the first, since each gives the stream back to the one before.
    std::forward_list<std::shared_ptr<Workload>> workloads;
    for (const Graph& one : graphs_for(batch, resolved)) {
      const int accumulate = settings.strategy().accumulate;
      SyntheticInputs synthetic(accumulate > 1 ? resolved.graph_for(step_batch(batch, settings)) : one, Random{0});
      const std::shared_ptr<Workload> workload = model->workload(one);
      const int steps = one.handwritten() != nullptr ? SyntheticInputs::kLengthBuckets : workload->depth();
      for (int step = 0; step < steps; ++step) workload->step(synthetic.next());
      workloads.push_front(workload);
    }
  } catch (const std::exception& error) {
    if (!is_out_of_device_memory(error) && dynamic_cast<const DoesNotFit*>(&error) == nullptr) throw;
    fits = false;
  }
  release_gpu_memory();
  return fits;
}

double estimate_on_gpu(int batch, const ResolvedCase& resolved) {
  const EngineSettings& settings = resolved.engine_settings;
  return gpu_memory_estimate(resolved.graph_for(batch), settings.mode, settings.precision, settings.optimizer,
                             settings.strategy);
}

int usual_batch(const ResolvedCase& resolved, const Case& settings) {
  const int usual = resolved.model.usual_batch;
  if (resolved.serves()) return std::min(usual, kUsualServerBatch);
  const auto& gpu = resolved.machine.gpu;
  return settings.batch_for && gpu && gpu->memory_bytes
             ? batch_for_memory(*settings.batch_for, *gpu->memory_bytes).value_or(usual)
             : usual;
}

int batch_on_gpu(const ResolvedCase& resolved, const Case& settings, SupervisorChannel& channel) {
  return choose_gpu_batch(settings, {.usual = usual_batch(resolved, settings),
                                     .free = static_cast<double>(free_gpu_memory()),
                                     .estimate = [&](int batch) { return estimate_on_gpu(batch, resolved); },
                                     .fits =
                                         [&](int batch) {
                                           channel.progress(fmt::format("trying batch {}", batch));
                                           return fits_on_gpu(batch, resolved, settings);
                                         }});
}

}  // namespace

void resolve_batch(ResolvedCase& resolved, RankResources& rank) {
  SupervisorChannel& channel = rank.channel;
  Case& settings = resolved.settings;
  const bool on_gpu = resolved.on_gpu();
  if (resolved.model.only_batch) {
    settings.batch = resolved.model.only_batch;
    settings.batch_rule = BatchRule::kGiven;
  }
  if (settings.batch_rule == BatchRule::kMax && resolved.engine != nullptr && is_onnx_file(resolved.model.name))
    throw Unsupported("--batch max cannot know what memory an ONNX file needs", "give --batch a list of numbers");
  std::map<int, double> sized;
  const auto size_with = [&](int batch) {
    if (sized.contains(batch)) return sized[batch];
    const std::vector<Graph> graphs = graphs_for(batch, resolved);
    const double buckets = on_gpu ? 0 : static_cast<double>(bucket_bytes_for(graphs[0], settings));
    return sized[batch] = buckets + rank.model->host_bytes(graphs);
  };
  const auto engine_bytes = [&](int batch) {
    if (batch <= kLargestSizedBatch || !resolved.engine->compiles) return size_with(batch);
    constexpr int kHalf = kLargestSizedBatch / 2;
    const double each = (size_with(kLargestSizedBatch) - size_with(kHalf)) / kHalf;
    return size_with(kLargestSizedBatch) + each * (batch - kLargestSizedBatch);
  };
  const auto needed = [&](int batch) {
    PipelineOptions pipeline = resolved.pipeline;
    pipeline.batch = step_batch(batch, settings);
    return kRuntimeBytes + (resolved.data ? Pipeline::memory_needed(pipeline) : 0) +
           (rank.model ? engine_bytes(batch) : 0);
  };
  BatchLimits limits{.usual = usual_batch(resolved, settings), .needed = needed, .cpu_batch = resolved.model.cpu_batch};
  if (resolved.engine != nullptr && !on_gpu) limits.cpu_threads = settings.threads;
  if (const auto free = available_memory()) limits.free = static_cast<double>(*free) / resolved.placement.host.count;

  const int own = on_gpu ? batch_on_gpu(resolved, settings, channel) : choose_batch(settings, limits);
  // Every rank has looked at the free memory before any goes on to take it.
  int batch = own;
  for (const std::string& theirs : channel.gather(std::to_string(own)))
    batch = std::min(batch, parse_number<int>(theirs).value_or(own));
  if (settings.batch_rule == BatchRule::kUsual && batch < limits.usual) settings.batch_rule = BatchRule::kLowered;
  settings.batch = batch;
  resolved.pipeline.batch = step_batch(batch, settings);
  resolved.memory.estimated_bytes = std::llround(needed(batch)) + resident_memory().value_or(0);
  if (on_gpu) resolved.memory.device_estimated_bytes = std::llround(estimate_on_gpu(batch, resolved));
}

}  // namespace gradmark
