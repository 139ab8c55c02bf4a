#include <ATen/ops/conv2d.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/from_blob.h>

#include "base/error.h"
#include "base/process/environment.h"
#include "device/aten.h"
#include "device/convolution.h"
#include "gpu/stand_in_device.h"

// In place of cuDNN: ATen on the CPU, in fp32 between operands of their own types.
namespace gradmark {
namespace {

void convolve_on_host(const Convolution& c, const Convolution::Addresses& addresses) {
  using enum Convolution::Operand;
  const auto view = [&](Convolution::Operand which, const Shape& s) {
    if (reinterpret_cast<uintptr_t>(addresses.at(which)) % 16 != 0) throw Error("an operand is not aligned");
    return at::from_blob(addresses.at(which), {s[0], s[2], s[3], s[1]}, to_aten(c.type_of(which)))
        .permute({0, 3, 1, 2});
  };
  const auto read = [&](Convolution::Operand which, const Shape& shape) {
    return view(which, shape).to(at::kFloat).contiguous();
  };
  const Shape by_channel{1, c.y[1], 1, 1};
  const int64_t groups = c.x[1] / c.w[1];
  stand_in::queue_operation();
  if (c.pass != Convolution::Pass::kForward) {
    const bool of_data = c.pass == Convolution::Pass::kDataGradient;
    const auto [dx, dw, unused] =
        at::convolution_backward(read(kY, c.y), read(kX, c.x), read(kW, c.w), {}, c.strides, c.paddings, {1, 1},
                                 /*transposed=*/false, {0, 0}, groups, {of_data, !of_data, false});
    (of_data ? view(kX, c.x) : view(kW, c.w)).copy_(of_data ? dx : dw);
    return;
  }
  const at::Tensor y = at::conv2d(read(kX, c.x), read(kW, c.w), {}, c.strides, c.paddings, 1, groups);
  if (environment_variable("STAND_IN_FAULTY")) y.select(1, 0).add_(1);
  if (c.has(kScales)) y.mul_(read(kScales, by_channel));
  if (c.has(kResidual))
    y.add_(c.has(kResidualScale) ? read(kResidual, c.y).mul(read(kResidualScale, by_channel)) : read(kResidual, c.y));
  if (c.has(kBias)) y.add_(read(kBias, by_channel));
  if (c.relu) y.relu_();
  if (c.has(kBias)) ++stand_in::counts().fused_convolutions;
  view(kY, c.y).copy_(c.type_of(kY) == DType::kInt8 ? y.round().clamp_(-128, 127) : y);
  if (!c.has(kSums)) return;
  view(kSums, by_channel).add_(y.sum({0, 2, 3}, /*keepdim=*/true));
  view(kSquares, by_channel).add_(y.square().sum({0, 2, 3}, /*keepdim=*/true));
}

}  // namespace

// As with the real one, the first candidates may come to nothing, or want more memory than there is.
std::vector<ConvolutionCandidate> convolution_candidates(const Convolution& convolution) {
  if (convolution.is_fused() && environment_variable("STAND_IN_NO_FUSIONS")) return {};
  const bool is_fused_int8 = convolution.is_fused() && convolution.type_of(Convolution::kX) == DType::kInt8;
  const bool needs_residual = is_fused_int8 && environment_variable("STAND_IN_PRECOMPILED");
  if (needs_residual && !convolution.has(Convolution::kResidual)) return {};
  constexpr size_t kWorkspace = 4096;
  const auto refuse = [](const Convolution::Addresses&, void*) { throw Unsupported("not this algorithm"); };
  const auto run = [convolution](const Convolution::Addresses& addresses, void* workspace) {
    std::fill_n(static_cast<char*>(workspace), kWorkspace, 1);
    convolve_on_host(convolution, addresses);
  };
  return {[] { return std::nullopt; }, [=] { return ConvolutionAlgorithm{size_t{1} << 40, refuse}; },
          [=] { return ConvolutionAlgorithm{0, refuse}; }, [=] { return ConvolutionAlgorithm{kWorkspace, run}; }};
}

}  // namespace gradmark
