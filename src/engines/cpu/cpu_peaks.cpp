#include <unistd.h>

#include "base/clock.h"
#include "engines/bursts.h"
#include "engines/cpu/kernels/peak.h"
#include "engines/cpu/kernels/pointwise.h"
#include "engines/cpu/plan/isa.h"
#include "engines/cpu/plan/parallel.h"
#include "engines/cpu/plan/plan.h"
#include "engines/peaks.h"

namespace gradmark {
namespace cpu {
namespace {

double runs_per_second(Plan& plan, double seconds) {
  plan.allocate();
  return best_rate(seconds, [&](int64_t repetitions) {
    const double start = now();
    for (int64_t i = 0; i < repetitions; ++i) plan.run();
    return now() - start;
  });
}

Tensor filled(Plan& plan, const Layout& layout) {
  Tensor tensor = plan.persistent(layout);
  plan.on_allocation(
      [&plan, tensor] { plan.write(random_weights(0)({.shape = tensor.layout.get_dims(), .spread = 4}), tensor); });
  return tensor;
}

class CpuPeaks final : public PeakProbe {
 public:
  explicit CpuPeaks(int threads) : settings_{.threads = threads} {}

  std::optional<double> operations_per_second(DType type, double seconds) override {
    if (type == DType::kFp32) return multiply_adds(seconds);
    if (type == DType::kBf16 && has_native_bf16()) return product(Type::bf16, Type::bf16, Type::f32, seconds);
    if (type == DType::kInt8 && vector_bits() >= 256)
      return std::max(product(Type::u8, Type::s8, Type::s32, seconds / 2), int8_convolution(seconds / 2));
    return std::nullopt;
  }

  double memory_bytes_per_second(double seconds) override {
    const auto bytes =
        std::max<int64_t>({128 << 20, int64_t{8 << 20} * settings_.threads, ::sysconf(_SC_LEVEL3_CACHE_SIZE)});
    Plan plan(settings_);
    const Layout layout = plain_layout({bytes / 4096, 1024});
    const Tensor a = plan.persistent(layout);
    const Tensor b = plan.persistent(layout);
    // Pages that were never written all share one page of zeros. Each thread writes those that it will read.
    plan.on_allocation([&] {
      parallel_ranges(bytes / 4096 * 1024, [&](int64_t begin, int64_t end) {
        for (const Tensor* tensor : {&a, &b})
          std::fill(plan.data<float>(*tensor) + begin, plan.data<float>(*tensor) + end, 1.0F);
      });
    });
    // In place: writing a third array would also read it, which would not be counted.
    plan.add({}, [&] {
      const kernels::Pointwise sum{.a = plan.data(a), .b = plan.data(b), .out = plan.data(a)};
      parallel_ranges(bytes / 4096 * 1024, [&](int64_t begin, int64_t end) { kernels::pointwise(sum, begin, end); });
    });
    return 3 * static_cast<double>(layout.get_size()) * runs_per_second(plan, seconds);
  }

  std::optional<double> upload_bytes_per_second(double /*seconds*/) override { return std::nullopt; }

 private:
  double multiply_adds(double seconds) const {
    constexpr int64_t kRounds = 100'000;
    Plan plan(settings_);
    std::vector<double> counts(settings_.threads);
    plan.add({}, [&] {
      parallel_for(settings_.threads,
                   [&](int64_t thread) { counts[thread] = kernels::multiply_in_registers(kRounds); });
    });
    const double rate = runs_per_second(plan, seconds);
    return rate * counts[0] * settings_.threads;
  }

  // Only oneDNN reaches the matrix units, so these are a little below the true peak.
  double product(Type left, Type right, Type sum, double seconds) const {
    constexpr int64_t kSide = 1024;
    const int64_t rows = 256L * settings_.threads;
    Plan plan(settings_);
    const dnnl::matmul::primitive_desc description(plan.engine(), plain_layout({rows, kSide}, left),
                                                   any_layout({kSide, kSide}, right), plain_layout({rows, kSide}, sum),
                                                   Plan::attributes());
    plan.add(description, {{DNNL_ARG_SRC, filled(plan, description.src_desc())},
                           {DNNL_ARG_WEIGHTS, filled(plan, description.weights_desc())},
                           {DNNL_ARG_DST, plan.persistent(description.dst_desc())}});
    return 2 * static_cast<double>(rows * kSide * kSide) * runs_per_second(plan, seconds);
  }

  // Without VNNI, oneDNN has fast int8 code only for convolutions. This one has no padding to skip.
  double int8_convolution(double seconds) const {
    constexpr int64_t kChannels = 256;
    const Shape x{settings_.threads, kChannels, 26, 26};
    const Shape y{settings_.threads, kChannels, 24, 24};
    Plan plan(settings_);
    const dnnl::convolution_forward::primitive_desc description(
        plan.engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, any_layout(x, Type::u8),
        any_layout({kChannels, kChannels, 3, 3}, Type::s8), any_layout(y, Type::u8), {1, 1}, {0, 0}, {0, 0},
        Plan::attributes());
    plan.add(description, {{DNNL_ARG_SRC, filled(plan, description.src_desc())},
                           {DNNL_ARG_WEIGHTS, filled(plan, description.weights_desc())},
                           {DNNL_ARG_DST, plan.persistent(description.dst_desc())}});
    return 2 * static_cast<double>(element_count(y) * kChannels * 9) * runs_per_second(plan, seconds);
  }

  EngineSettings settings_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<PeakProbe> cpu_peaks(int threads) { return std::make_unique<cpu::CpuPeaks>(threads); }

}  // namespace gradmark
