#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>

#include "base/clock.h"
#include "base/math/random.h"
#include "device/aten.h"
#include "device/gpu.h"
#include "engines/soundness.h"
#include "engines/torch/torch_engine.h"
#include "engines/torch/workloads.h"
#include "graph/builder.h"
#include "graph/synthetic.h"

namespace gradmark {
namespace {

EngineSettings made_deterministic(const EngineSettings& own) {
  const bool has_bf16 = !own.on_cpu() && own.device.capability >= kAmpere;
  // Methods that were chosen by timing could differ from one run to the next.
  EngineSettings settings{.precision = has_bf16 ? Precision::kBf16 : Precision::kFp32,
                          .device = own.device,
                          .threads = own.threads,
                          .methods = Methods::kLibrary};
  aten::apply_settings(settings);
  at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
  at::globalContext().setDeterministicCuDNN(true);
  return settings;
}

// Any one word that differs changes it.
uint64_t digest_of_bits(std::span<const float> values, uint64_t digest) {
  for (const float value : values) digest = (std::rotl(digest, 5) ^ std::bit_cast<uint32_t>(value)) * Random::kStride;
  return digest;
}

// It has no pooling and no batch norm, whose gradients LibTorch does not always make deterministically.
Graph plain_network(int batch, int channels) {
  constexpr int kSide = 32;
  Graph graph;
  const Builder b(graph);
  Value x = b.normalize(b.input(DType::kUint8, {batch, kSide, kSide, 3}), {{128, 128, 128}, {64, 64, 64}});
  for (int layer = 0; layer < 4; ++layer) {
    const Builder own = b.with(&Builder::Style::by_fan_in, true).scope("conv", layer);
    x = b.relu(own.conv(x, {.channels = channels, .kernel = 3, .stride = 1 + layer % 2}));
  }
  b.classify(b.scope("fc2").linear(b.relu(b.scope("fc1").linear(b.flatten(x), channels)), 16));
  return graph;
}

// The sizes go by the device's whole memory, so that like devices do the same work.
bool is_large(const EngineSettings& settings) { return !settings.on_cpu() && total_gpu_memory() > int64_t{4} << 30; }

}  // namespace

Repetitions repeat_products(const EngineSettings& settings, double seconds, const ShareDone& on_progress) {
  const bool has_bf16 = made_deterministic(settings).precision == Precision::kBf16;
  const int64_t side = is_large(settings) ? 8192 : 256;
  const at::Device device = to_aten(settings.device);
  std::vector types{DType::kFp32};
  if (!settings.on_cpu()) types.push_back(has_bf16 ? DType::kBf16 : DType::kFp16);
  Repetitions done{fmt::format("products of {0} by {0} in {1}", side, fmt::join(types, " and "))};

  const at::Tensor values =
      at::arange(side * side, at::TensorOptions(at::kInt).device(device)).sin().view({side, side});
  const double start = now();
  for (size_t i = 0; i < types.size(); ++i) {
    const at::Tensor a = values.to(to_aten(types[i]));
    const at::Tensor first = at::mm(a, a.t());
    const at::Tensor on_host = first.to(at::kCPU).to(at::kFloat);
    done.digest = digest_of_bits({on_host.const_data_ptr<float>(), static_cast<size_t>(on_host.numel())}, done.digest);
    const double end = now() + seconds / static_cast<double>(types.size());
    for (bool is_first = true; std::exchange(is_first, false) || now() < end;) {
      on_progress((now() - start) / seconds);
      // Several at a time, so that the GPU does not cool down between them.
      const at::Tensor differing = at::zeros({}, at::TensorOptions(at::kLong).device(device));
      for (int product = 0; product < 8; ++product, ++done.count) differing.add_(at::mm(a, a.t()).ne(first).any());
      done.differing += differing.item<int64_t>();
    }
  }
  return done;
}

Repetitions repeat_training(const EngineSettings& settings, double seconds, const ShareDone& on_progress) {
  constexpr int kSteps = 5;
  const EngineSettings fixed = made_deterministic(settings);
  const Graph graph = is_large(settings) ? plain_network(256, 256) : plain_network(4, 16);
  Repetitions done{fmt::format("runs of {} training steps in {}", kSteps, fixed.precision)};
  for (const double start = now(); done.count < 2 || now() - start < seconds; ++done.count) {
    on_progress((now() - start) / seconds);
    const auto workload = TorchEngine().load(fixed, random_weights(0))->workload(graph);
    SyntheticInputs inputs(graph, Random{0});
    for (int step = 0; step < kSteps; ++step) {
      // Weights that are all NaN would agree with each other.
      if (!std::isfinite(workload->step(inputs.next()).loss.value_or(NAN)))
        throw Error("the loss of a seeded training step is not a number", "run `gradmark selftest`");
    }
    uint64_t digest = 0;
    for (int index = 0; index < std::ssize(graph.parameters); ++index)
      digest = digest_of_bits(workload->parameter(index), digest);
    if (done.count == 0) done.digest = digest;
    done.differing += digest == done.digest ? 0 : 1;
  }
  return done;
}

}  // namespace gradmark
