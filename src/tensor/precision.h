#pragma once

#include "tensor/dtype.h"

namespace gradmark {

// What --precision asks for. `amp` stands for bf16, or for fp16 on a GPU that lacks that.
enum class Precision : uint8_t { kFp32, kTf32, kBf16, kFp16, kAmp, kInt8, kFp8 };

constexpr auto names_of(Precision /*tag*/) { return std::array{"fp32", "tf32", "bf16", "fp16", "amp", "int8", "fp8"}; }

// Weights as small integers, in blocks that share a scale.
enum class Quantize : uint8_t { kInt8, kInt4 };
constexpr auto names_of(Quantize /*tag*/) { return std::array{"int8", "int4"}; }

// What a precision means. Trained weights, their gradients, statistics and the loss are always in fp32.
struct PrecisionPolicy {
  // Also the weights that are not trained, and the KV cache.
  DType activations = DType::kFp32;
  DType products = activations;
  // Whether training multiplies the loss up, so that small gradients do not vanish.
  bool scales_loss = false;
};

constexpr PrecisionPolicy policy_of(Precision precision) {
  switch (precision) {
    case Precision::kTf32: return {.products = DType::kTf32};
    case Precision::kAmp:
    case Precision::kBf16: return {.activations = DType::kBf16};
    case Precision::kFp16: return {.activations = DType::kFp16, .scales_loss = true};
    // What is not in int8 is in fp16 on a GPU, and in fp32 on a CPU.
    case Precision::kInt8: return {.activations = DType::kFp16, .products = DType::kInt8};
    case Precision::kFp8: return {.activations = DType::kBf16, .products = DType::kFp8};
    case Precision::kFp32: break;
  }
  return {};
}

constexpr int activation_bytes(Precision precision) {
  return precision == Precision::kInt8 ? 1 : size_of(policy_of(precision).activations);
}

}  // namespace gradmark
