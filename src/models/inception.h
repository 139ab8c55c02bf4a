#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "models/model.h"

// What the Inception networks are made of.
namespace gradmark::inception {

// A convolution, a batch norm and a ReLU.
inline Value unit(const Builder& b, const Value& x, op::Conv conv) {
  const Value y = b.scope("conv").with(&Builder::Style::by_fan_in, true).conv(x, conv);
  return b.relu(b.scope("bn").batch_norm(y, {.epsilon = 1e-3F}));
}

// One after another, each under its name.
inline Value units(const Builder& b, Value x, const std::vector<std::pair<std::string_view, op::Conv>>& layers) {
  for (const auto& [name, conv] : layers) x = unit(b.scope(name), x, conv);
  return x;
}

// The same, numbered from 0.
inline Value column(const Builder& b, Value x, const std::vector<op::Conv>& layers) {
  for (int index = 0; const op::Conv& conv : layers) x = unit(b.scope(std::to_string(index++)), x, conv);
  return x;
}

constexpr op::Conv across(int channels, int width) { return {.channels = channels, .kernel = 1, .width = width}; }
constexpr op::Conv down(int channels, int height) { return {.channels = channels, .kernel = height, .width = 1}; }
// 3x3 with no padding.
constexpr op::Conv valid(int channels, int stride = 1) { return {channels, 3, stride, 0}; }
constexpr op::MaxPool kHalve{.kernel = 3, .stride = 2};

}  // namespace gradmark::inception
