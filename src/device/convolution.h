#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/shape.h"

// All that the CUDA engine asks of cuDNN. An executable links cuda/cudnn.cpp, cuda/absent.cpp, or ATen in their place.
namespace gradmark {

// One pass of a convolution on dense channels-last tensors. The forward pass can go on to
// y = relu(conv(x, w) * scales + residual * residual_scale + bias), or add the sums of y and its squares, by channel,
// to zeros.
struct Convolution {
  // The gradient of x, or of w, is written in its place, and y is then y's gradient.
  enum class Pass : uint8_t { kForward, kDataGradient, kWeightGradient };
  enum Operand : uint8_t { kX, kW, kY, kScales, kResidual, kResidualScale, kBias, kSums, kSquares, kOperands };
  using Addresses = std::array<void*, kOperands>;

  Pass pass = Pass::kForward;
  // As PyTorch gives them. The groups follow from these.
  Shape x, w, y;
  Shape strides, paddings;
  // Whether fp32 may be multiplied as tf32.
  bool tf32 = false;
  bool relu = false;
  // Nothing for an operand that it does not have.
  std::array<std::optional<DType>, kOperands> types;

  bool has(Operand operand) const { return types.at(operand).has_value(); }
  bool is_fused() const { return has(kBias) || has(kSums); }
  DType type_of(Operand operand) const { return types.at(operand).value_or(DType::kFp32); }
};

struct ConvolutionAlgorithm {
  size_t workspace_bytes = 0;
  // Queues it on the current stream. Throws Error if the library refuses only now.
  std::function<void(const Convolution::Addresses& addresses, void* workspace)> run;
};

// It takes a while to build one, and that can come to nothing.
using ConvolutionCandidate = std::function<std::optional<ConvolutionAlgorithm>()>;

// For the current device, in the order that the library expects to be fastest. There may be none.
std::vector<ConvolutionCandidate> convolution_candidates(const Convolution& convolution);

}  // namespace gradmark
