#include <ATen/ops/_int_mm.h>
#include <ATen/ops/_scaled_mm.h>
#include <ATen/ops/add.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include <cmath>

#include "device/aten.h"
#include "device/event.h"
#include "device/gpu.h"
#include "engines/bursts.h"
#include "engines/peaks.h"
#include "engines/torch/torch_engine.h"

namespace gradmark {
namespace {

class DevicePeaks final : public PeakProbe {
 public:
  explicit DevicePeaks(const Device& device) : device_(to_aten(device)), capability_(device.capability) {}

  std::optional<double> operations_per_second(DType type, double seconds) override {
    const bool is_on_all = type == DType::kFp32 || type == DType::kFp16;
    if (!is_on_all && capability_ < (type == DType::kFp8 ? kAda : kAmpere)) return std::nullopt;
    allow_tf32(type == DType::kTf32);
    // Larger products come closer to the peak, until one takes too long or too much memory.
    double best = 0;
    for (int64_t side = 256; side <= 8192 && 32 * side * side < free_gpu_memory(); side *= 2) {
      const double rate = products_per_second(to_aten(type), side, seconds / 4);
      best = std::max(best, 2 * std::pow(side, 3) * rate);
      if (8 / rate > seconds / 10) break;
    }
    return best > 0 ? std::optional(best) : std::nullopt;
  }

  double memory_bytes_per_second(double seconds) override {
    const at::Tensor a = at::ones({array_size()}, device_);
    const at::Tensor b = a.clone();
    at::Tensor sum = a.clone();
    return 3 * static_cast<double>(a.nbytes()) * rate_of(seconds, [&] { at::add_out(sum, a, b); });
  }

  std::optional<double> upload_bytes_per_second(double seconds) override {
    const at::Tensor host = at::zeros({array_size()}, at::TensorOptions().pinned_memory(true));
    const at::Tensor copy = host.to(device_);
    return static_cast<double>(host.nbytes()) * rate_of(seconds, [&] { copy.copy_(host, /*non_blocking=*/true); });
  }

 private:
  // In floats.
  static int64_t array_size() { return std::min<int64_t>(256 << 20, free_gpu_memory() / 8) / 4; }

  double products_per_second(at::ScalarType type, int64_t side, double seconds) const {
    // Zeros would draw less power, and so keep a higher clock than real work does.
    const at::Tensor values =
        at::arange(side * side, at::TensorOptions(at::kFloat).device(device_)).sin_().view({side, side});
    const at::Tensor a = (type == at::kChar ? values.mul(100) : values).to(type);
    // The 8-bit products want their right side by columns.
    const at::Tensor b = a.t();
    const at::Tensor one = at::ones({}, device_);
    return rate_of(seconds, [&] {
      if (type == at::kChar) return at::_int_mm(a, b);
      return type == at::kFloat8_e4m3fn ? at::_scaled_mm(a, b, one, one, {}, {}, at::kBFloat16) : at::mm(a, b);
    });
  }

  double rate_of(double seconds, const std::function<void()>& work) const {
    return best_rate(seconds, [&](int64_t repetitions) {
      const aten::Event start(aten::current_stream(device_));
      for (int64_t i = 0; i < repetitions; ++i) work();
      return start.seconds_until(aten::Event(aten::current_stream(device_)));
    });
  }

  at::Device device_;
  int capability_;
};

}  // namespace

std::unique_ptr<PeakProbe> device_peaks(const Device& device) { return std::make_unique<DevicePeaks>(device); }

}  // namespace gradmark
