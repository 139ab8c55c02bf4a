#include "worker/settle_batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engines/gpu.h"
#include "engines/torch/torch_engine.h"
#include "graph/counts.h"
#include "machine/memory.h"
#include "worker/batch_size.h"
#include "worker/gpu_batch.h"
#include "worker/step_runner.h"

namespace gradmark {
namespace {

constexpr int kBenchBatch = 64;
// Generated code, threads' stacks and library buffers, which no count of tensors covers.
constexpr double kRuntimeBytes = 50e6;
// An engine may compile the graph to size it, so larger batches are extrapolated from this one and its half.
constexpr int kLargestSizedBatch = 32;

// Whether a few real steps run, with room left for what a real run adds.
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

}  // namespace

void settle_batch(const Model* model, const Placement& placement, Uplink& uplink, Settled& settled, Result& result) {
  Case& settings = result.settings;
  const bool on_gpu = result.on_gpu();
  const int side = settled.pipeline.image_size;
  std::map<int, double> sized;
  const auto size_with = [&](int batch) {
    if (sized.contains(batch)) return sized[batch];
    const Graph graph = model->build(batch, side);
    // The buckets of the exchange are about one more copy of the gradients.
    const double buckets = settings.uses_collectives() && !on_gpu ? 4 * static_cast<double>(parameter_count(graph)) : 0;
    return sized[batch] = buckets + settled.engine->host_bytes(graph, settled.engine_settings);
  };
  const auto needed = [&](int batch) {
    PipelineOptions pipeline = settled.pipeline;
    pipeline.batch = batch;
    const double bytes = kRuntimeBytes + (settled.data ? Pipeline::memory_needed(pipeline) : 0);
    if (settled.engine == nullptr || model == nullptr) return bytes;
    if (batch <= kLargestSizedBatch) return bytes + size_with(batch);
    constexpr int kHalf = kLargestSizedBatch / 2;
    const double each = (size_with(kLargestSizedBatch) - size_with(kHalf)) / kHalf;
    return bytes + size_with(kLargestSizedBatch) + each * (batch - kLargestSizedBatch);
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

}  // namespace gradmark
