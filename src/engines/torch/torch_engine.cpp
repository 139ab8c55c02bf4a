#include "engines/torch/torch_engine.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/ops/empty.h>
#include <fmt/format.h>
#include <torch/version.h>

#include "device/aten.h"
#include "engines/torch/graph_step.h"
#include "engines/torch/workloads.h"
#include "graph/memory.h"
#include "machine/cpu.h"

namespace gradmark {
namespace {

class TorchModel final : public LoadedModel {
 public:
  TorchModel(EngineSettings settings, Weights weights) : settings_(std::move(settings)), weights_{std::move(weights)} {}

  // Workloads take turns, so only the largest one's working memory counts. It comes last.
  double host_bytes(std::span<const Graph> graphs) override {
    double inputs = 0;
    MemoryCount count;
    for (const Graph& graph : graphs) {
      count = memory_count(graph, settings_.mode, settings_.precision, settings_.optimizer, settings_.strategy);
      inputs += count.inputs;
    }
    if (!settings_.on_cpu()) return (1 + aten::kQueuedSteps) * inputs + count.largest_parameter;
    const bool trains = settings_.mode == Mode::kTrain;
    // Operations make temporaries, and the allocator keeps holes between the tensors that stay.
    const double working = (trains ? 1.05 : 1.3) * count.activations + count.attention_weights;
    // Small gradients and activations come from the heap anew at each step; large ones are mapped, and leave no holes.
    const double holes = trains ? std::min(0.3 * count.state, 100e6) + std::min(0.3 * count.activations, 60e6) : 0;
    return (settings_.strategy.is_plain() ? 1.1 : 1) * count.state + count.buffers + holes + inputs +
           std::max(working, count.largest_parameter);
  }

  std::unique_ptr<Workload> workload(const Graph& graph) override {
    aten::apply_settings(settings_);
    if (graph.new_tokens > 0) return aten::generating_workload(graph, settings_, weights_);
    if (settings_.on_cpu()) return aten::direct_workload(graph, settings_, weights_);
    return aten::queued_workload(settings_, {},
                                 [&] { return aten::make_step(graph, settings_, weights_, /*tuned=*/false); });
  }

 private:
  EngineSettings settings_;
  aten::DeviceWeights weights_;
};

}  // namespace

void aten::apply_settings(const EngineSettings& settings) {
  at::set_num_threads(settings.threads);
  // A check of the arithmetic fixes the methods, and has no use for the seconds that timing takes.
  at::globalContext().setBenchmarkCuDNN(settings.methods == Methods::kByRule || settings.methods == Methods::kTimed);
  allow_tf32(settings.policy().products == DType::kTf32);
  at::manual_seed(settings.seed);
}

std::optional<Diagnostic> TorchEngine::unavailable_reason(const Graph& /*graph*/,
                                                          const EngineSettings& settings) const {
  const bool is_emulated =
      settings.on_cpu() && settings.policy().products == DType::kBf16 && instruction_set() != "avx512_bf16";
  return is_emulated ? std::optional(no_native_bf16()) : std::nullopt;
}

std::unique_ptr<LoadedModel> TorchEngine::load(const EngineSettings& settings, Weights weights) const {
  return std::make_unique<TorchModel>(settings, std::move(weights));
}

std::string TorchEngine::instruction_set() const {
  const std::string name = lower_case(at::get_cpu_capability());
  return name == "avx512" && cpu_has_native_bf16() ? "avx512_bf16" : name;
}

std::map<std::string, std::string> TorchEngine::libraries() const { return {{"libtorch", TORCH_VERSION}}; }

const Engine& torch_engine() {
  static const TorchEngine engine;
  return engine;
}

bool is_out_of_device_memory(const std::exception& error) {
  const std::string_view message = error.what();
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         message.find("CUDA error: out of memory") != std::string_view::npos ||
         message.find("_STATUS_ALLOC_FAILED") != std::string_view::npos ||
         message.find("DEVICE_ALLOCATION_FAILED") != std::string_view::npos;
}

std::shared_ptr<void> hold_device_memory(const Device& device, int64_t bytes) {
  return std::make_shared<at::Tensor>(at::empty({bytes}, at::TensorOptions(at::kByte).device(to_aten(device))));
}

void flush_denormals() { at::Context::setFlushDenormal(true); }

void allow_tf32(bool allowed) {
  at::globalContext().setAllowTF32CuDNN(allowed);
  at::globalContext().setAllowTF32CuBLAS(allowed);
}

}  // namespace gradmark
