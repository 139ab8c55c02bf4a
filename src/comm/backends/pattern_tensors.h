#pragma once

#include <ATen/core/Tensor.h>

#include "comm/test_pattern.h"

// A TestPattern's buffers in a device's memory, where they may be too large to pass through the host.
namespace gradmark {

// Both are flat.
void fill_with_pattern(const at::Tensor& sent, const TestPattern& pattern);
int64_t count_wrong_values(const at::Tensor& received, const TestPattern& pattern);

}  // namespace gradmark
