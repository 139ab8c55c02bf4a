#include "engines/calibration.h"

#include <ATen/ops/histc.h>
#include <c10/core/InferenceMode.h>

#include "device/aten.h"
#include "engines/torch/graph_step.h"
#include "engines/torch/workloads.h"
#include "weights/equalization.h"

namespace gradmark {
namespace {

// Shows the magnitudes of each feature map that leaves a fusion group, since only those are stored.
void for_stored_maps(const EngineSettings& settings, const Weights& weights, const Graph& graph, const Inputs& inputs,
                     const std::function<void(int id, const at::Tensor& magnitudes)>& use) {
  const EngineSettings plain{
      .mode = Mode::kInfer, .device = settings.device, .threads = settings.threads, .methods = Methods::kLibrary};
  aten::apply_settings(plain);
  aten::DeviceWeights on_device{weights};
  aten::GraphStep step(graph, plain, on_device, /*tuned=*/false);
  std::vector<at::Tensor> batch = step.wrap(inputs);
  for (at::Tensor& input : batch) input = input.to(to_aten(settings.device));
  std::vector<bool> is_stored(graph.nodes.size());
  for (const FusionGroup& group : fuse(graph, graph.output)) is_stored[group.output] = true;
  const c10::InferenceMode no_autograd;
  step.executor().forward(batch, {}, 0, [&](int id, const at::Tensor& value) {
    if (is_stored[id] && value.dim() == 4) use(id, value.abs());
  });
}

}  // namespace

void calibrate(EngineSettings& settings, Weights& weights, const Graph& graph, const Inputs& inputs) {
  constexpr int kBins = 2048;
  if (settings.precision != Precision::kInt8) return;
  std::vector<std::vector<float>> maxima(graph.nodes.size());
  for_stored_maps(settings, weights, graph, inputs, [&](int id, const at::Tensor& magnitudes) {
    maxima[id] = aten::values_of(magnitudes.amax({0, 2, 3}));
    if (!std::ranges::all_of(maxima[id], [](float value) { return std::isfinite(value); }))
      throw InvalidRun(graph.nodes[id].name + " is not finite even in fp32", "check --weights");
  });
  weights = equalized(graph, weights, maxima);

  Ranges ranges(graph.nodes.size(), 1);
  for_stored_maps(settings, weights, graph, inputs, [&](int id, const at::Tensor& magnitudes) {
    if (const auto largest = magnitudes.max().item<float>(); largest > 0)
      ranges[id] = best_range(aten::values_of(at::histc(magnitudes, kBins, 0, largest)), largest);
  });
  settings.ranges = std::make_shared<const Ranges>(std::move(ranges));
}

}  // namespace gradmark
