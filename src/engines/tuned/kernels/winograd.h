#pragma once

#include <cstdint>
#include <span>

#include "engines/tuned/kernels/target.h"

// A 3x3 convolution at stride 1 in fp32, by Winograd's F(4x4, 3x3). Each 4x4 tile of the output takes 36
// multiplications for a pair of channels, where the direct form takes 144.
namespace gradmark::kernels {

// Both tensors are laid out as [image][block of channels][row][column][channel].
struct WinogradShape {
  int64_t images = 0;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  // Of the input.
  int64_t height = 0;
  int64_t width = 0;
  int padding = 0;
  int block = 0;

  int64_t out_height() const { return height + 2L * padding - 2; }
  int64_t out_width() const { return width + 2L * padding - 2; }
  int64_t tiles_down() const { return divide_up(out_height(), 4); }
  int64_t tiles_across() const { return divide_up(out_width(), 4); }
  int64_t tiles() const { return images * tiles_down() * tiles_across(); }
  // The output channels are computed a panel at a time.
  int64_t panels() const { return divide_up(out_channels, panel_width()); }

  // In floats.
  int64_t transformed_weights_size() const;
  int64_t scratch_size(int64_t tiles) const;
};

// From [out][in][3][3], into memory that holds zeros.
void transform_weights(const WinogradShape& shape, std::span<const float> weights, float* transformed);

// y = relu(convolution + bias + residual)
struct Winograd {
  WinogradShape shape;
  const float* x = nullptr;
  const float* transformed_weights = nullptr;
  // For whole blocks of channels.
  const float* bias = nullptr;
  // May be null.
  const float* residual = nullptr;
  bool relu = false;
  float* y = nullptr;
};

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;
};

void winograd(const Winograd& work, Interval tiles, Interval panels, float* scratch);

}  // namespace gradmark::kernels
