#pragma once

#include <ATen/core/ATen_fwd.h>
#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>
#include "tensor/device.h"
#include "tensor/dtype.h"

namespace gradmark {

inline at::Device to_aten(const Device& device) {
  if (device.is_cpu()) return at::kCPU;
  return {device.is_cuda() ? at::kCUDA : at::kPrivateUse1, static_cast<c10::DeviceIndex>(device.index)};
}

constexpr at::ScalarType to_aten(DType type) {
  switch (type) {
    case DType::kBf16: return at::kBFloat16;
    case DType::kFp16: return at::kHalf;
    case DType::kInt8: return at::kChar;
    case DType::kFp8: return at::kFloat8_e4m3fn;
    case DType::kE5m2: return at::kFloat8_e5m2;
    case DType::kFp64: return at::kDouble;
    case DType::kUint8: return at::kByte;
    case DType::kInt32: return at::kInt;
    case DType::kInt64: return at::kLong;
    case DType::kBool: return at::kBool;
    case DType::kFp32:
    case DType::kTf32: break;
  }
  return at::kFloat;
}

}  // namespace gradmark
