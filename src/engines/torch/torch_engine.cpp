#include "engines/torch/torch_engine.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <fmt/format.h>
#include <torch/version.h>

#include "engines/torch/graph_workload.h"
#include "graph/counts.h"
#include "machine/cpu.h"

namespace gradmark {
namespace {

std::optional<std::string> cpu_obstacle(Precision precision) {
  if (precision == Precision::kTf32) return "tf32 exists only on NVIDIA GPUs; use fp32 or bf16";
  if (precision == Precision::kBf16 && (!cpu_has_native_bf16() || at::get_cpu_capability() != "AVX512")) {
    return "the instruction set in use has no bf16 arithmetic, and emulating it would measure nothing useful; use fp32";
  }
  return std::nullopt;
}

class TorchEngine final : public Engine {
 public:
  std::optional<std::string> obstacle(const Graph& /*graph*/, const EngineSettings& settings) const override {
    if (settings.precision == Precision::kFp16) return "the torch engine has no fp16; use bf16 or fp32";
    return at::Device(settings.device).is_cpu() ? cpu_obstacle(settings.precision) : std::nullopt;
  }

  double host_bytes(const Graph& graph, const EngineSettings& settings) const override {
    const MemoryCount count = memory_count(graph, settings.mode, settings.precision, settings.optimizer);
    if (!at::Device(settings.device).is_cpu()) return count.inputs;
    // Operations make temporaries, and the allocator keeps holes between the tensors that stay.
    return 1.3 * count.state + count.inputs + (settings.mode == Mode::kTrain ? 1.25 : 1.6) * count.activations;
  }

  std::unique_ptr<Workload> load(const Graph& graph, const EngineSettings& settings,
                                 const Weights& weights) const override {
    at::set_num_threads(settings.threads);
    at::Context& context = at::globalContext();
    context.setBenchmarkCuDNN(true);
    context.setAllowTF32CuDNN(settings.precision == Precision::kTf32);
    context.setAllowTF32CuBLAS(settings.precision == Precision::kTf32);
    return aten::load_graph(graph, settings, weights);
  }

  std::string instruction_set() const override {
    const std::string name = lower_case(at::get_cpu_capability());
    return name == "avx512" && cpu_has_native_bf16() ? "avx512_bf16" : name;
  }

  std::map<std::string, std::string> libraries() const override { return {{"libtorch", TORCH_VERSION}}; }
};

}  // namespace

const Engine& torch_engine() {
  static const TorchEngine engine;
  return engine;
}

bool built_with_cuda() { return at::detail::getCUDAHooks().hasCUDART(); }

int cuda_device_count() { return at::hasCUDA() ? at::detail::getCUDAHooks().deviceCount() : 0; }

}  // namespace gradmark
