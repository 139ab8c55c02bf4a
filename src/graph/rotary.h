#pragma once

#include <cmath>
#include <vector>

#include "graph/operations.h"

namespace gradmark {

// [positions, D]: a position's D / 2 cosines, and then its sines. Each angle is rounded to fp32, as in transformers.
inline std::vector<float> rotary_table(const op::Attention& attention, int64_t positions) {
  const size_t half = attention.frequencies.size();
  std::vector<float> table(2 * half * positions);
  for (size_t i = 0; i < half * positions; ++i) {
    const size_t position = i / half;
    const float angle = static_cast<float>(position) * attention.frequencies[i % half];
    table[i + position * half] = std::cos(angle);
    table[i + position * half + half] = std::sin(angle);
  }
  return table;
}

}  // namespace gradmark
