#pragma once

#include <cstdint>

#include "base/text/names.h"

namespace gradmark {

// The type of a tensor's elements. tf32 is stored as fp32, and multiplied with fewer bits. fp8 is E4M3; E5M2 has more
// range, for gradients.
enum class DType : uint8_t { kFp32, kTf32, kBf16, kFp16, kInt8, kFp8, kFp64, kUint8, kInt32, kInt64, kBool, kE5m2 };

constexpr auto names_of(DType /*tag*/) {
  return std::array{"fp32", "tf32", "bf16", "fp16", "int8", "fp8", "fp64", "uint8", "int32", "int64", "bool", "e5m2"};
}

constexpr int size_of(DType type) {
  switch (type) {
    case DType::kFp64:
    case DType::kInt64: return 8;
    case DType::kFp32:
    case DType::kTf32:
    case DType::kInt32: return 4;
    case DType::kBf16:
    case DType::kFp16: return 2;
    case DType::kInt8:
    case DType::kFp8:
    case DType::kE5m2:
    case DType::kUint8:
    case DType::kBool: break;
  }
  return 1;
}

}  // namespace gradmark
