#include "engines/torch/calibration.h"

#include <ATen/ops/histc.h>
#include <c10/core/InferenceMode.h>

#include "device/aten.h"
#include "engines/torch/graph_step.h"
#include "engines/torch/workloads.h"

namespace gradmark {

EngineSettings calibrated(EngineSettings settings, const Graph& graph, const Weights& weights, const Inputs& inputs) {
  constexpr int kBins = 2048;
  if (settings.precision != Precision::kInt8) return settings;
  const EngineSettings plain{.mode = Mode::kInfer, .device = settings.device, .threads = settings.threads};
  aten::apply_settings(plain);
  aten::DeviceWeights on_device{weights};
  aten::GraphStep step(graph, plain, on_device, /*tuned=*/false);
  std::vector<at::Tensor> batch = step.wrap(inputs);
  for (at::Tensor& input : batch) input = input.to(to_aten(settings.device));

  // Only what leaves a group is stored.
  Ranges ranges(graph.nodes.size());
  for (const FusionGroup& group : fuse(graph, graph.output)) ranges[group.output] = 1;
  const c10::InferenceMode no_autograd;
  step.executor().forward(batch, {}, 0, [&](int id, const at::Tensor& value) {
    if (ranges[id] == 0) return;
    const at::Tensor magnitudes = value.abs();
    const auto largest = magnitudes.max().item<float>();
    if (!std::isfinite(largest))
      throw InvalidRun(graph.nodes[id].name + " is not finite even in fp32", "check --weights");
    if (largest > 0) ranges[id] = best_range(aten::values_of(at::histc(magnitudes, kBins, 0, largest)), largest);
  });
  settings.ranges = std::make_shared<const Ranges>(std::move(ranges));
  return settings;
}

}  // namespace gradmark
