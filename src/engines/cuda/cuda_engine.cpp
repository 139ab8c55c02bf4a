#include <fmt/format.h>

#include "engines/catalog/abilities.h"
#include "engines/cuda/runtime/compiled_step.h"
#include "engines/cuda/runtime/cuda_token_model.h"
#include "engines/torch/graph_step.h"
#include "engines/torch/torch_engine.h"
#include "engines/torch/workloads.h"

namespace gradmark {
namespace {

std::optional<std::string> obstacle_to(const Graph& graph, const EngineSettings& settings) {
  return settings.strategy.is_plain() ? cuda_cannot_compile(graph) : "--shard, --accumulate or --recompute";
}

class CudaModel final : public LoadedModel {
 public:
  CudaModel(EngineSettings settings, Weights weights) : settings_(std::move(settings)), weights_{std::move(weights)} {}

  // The host holds the same for either engine: batches on their way, and one parameter.
  double host_bytes(std::span<const Graph> graphs) override {
    return TorchEngine().load(settings_, weights_.source)->host_bytes(graphs);
  }

  std::unique_ptr<Workload> workload(const Graph& graph) override {
    aten::apply_settings(settings_);
    const std::optional<std::string> obstacle = obstacle_to(graph, settings_);
    aten::QueueOptions options{.captures =
                                   settings_.strategy.is_plain() &&
                                   (settings_.peers == nullptr || (!obstacle && settings_.peers->can_be_captured()))};
    options.notes.push_back(
        obstacle ? fmt::format("tuned has no GPU kernels for {}, so it runs the torch engine's operations", *obstacle)
                 : "tuned's kernels have not yet been proven on a real GPU; each run compares them with torch's");
    if (!options.captures && settings_.strategy.is_plain()) {
      options.notes.push_back(
          fmt::format("the step is not captured in a CUDA graph, because its ranks exchange gradients{}",
                      obstacle ? "" : " without NCCL"));
    }
    return aten::queued_workload(settings_, options, [&]() -> std::unique_ptr<aten::Step> {
      if (obstacle) return aten::make_step(graph, settings_, weights_, /*tuned=*/true);
      return std::make_unique<cuda::CompiledStep>(graph, settings_, weights_.source, constants_);
    });
  }

 private:
  EngineSettings settings_;
  aten::DeviceWeights weights_;
  cuda::SharedConstants constants_;
};

class CudaEngine final : public TorchEngine {
 public:
  std::unique_ptr<LoadedModel> load(const EngineSettings& settings, Weights weights) const override {
    return std::make_unique<CudaModel>(settings, std::move(weights));
  }
  std::unique_ptr<TokenModel> load_decoder(const TokenSetup& setup, const EngineSettings& settings,
                                           const Weights& weights) const override {
    aten::apply_settings(settings);
    return cuda::token_model(setup, settings, weights);
  }
  bool needs_comparison(const Graph& graph, const EngineSettings& settings) const override {
    return !obstacle_to(graph, settings);
  }
};

}  // namespace

// `tuned` on a GPU. It compiles an image classifier's or a transformer's step into library calls and our own kernels
// over one arena. Any other model gets the torch engine's step, with a fused optimiser and cuDNN's fused convolutions.
// Either is captured in a CUDA graph.
const Engine& cuda_engine() {
  static const CudaEngine engine;
  return engine;
}

}  // namespace gradmark
