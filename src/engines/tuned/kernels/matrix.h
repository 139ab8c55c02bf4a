#pragma once

#include <cstdint>

#include "engines/tuned/kernels/target.h"

namespace gradmark::kernels {

// Where the elements of a matrix lie, in floats. It describes a row-major array, and also a blocked feature map with a
// row for each pixel, or for every other one, and a column for each channel.
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = columns;
  // Columns lie together in blocks, which are `block * spread` apart.
  int block = kLargestBlock;
  int64_t spread = 1;
  // Rows come in lines, and lines in images.
  int64_t line_rows = rows;
  int64_t line_stride = 0;
  int64_t image_lines = 1;
  int64_t image_stride = 0;

  int64_t column_offset(int64_t column) const {
    const int64_t within = column & (block - 1);
    return (column - within) * spread + within;
  }

  // Calls visit(offset, count) for each stretch of rows that lie `row_stride` apart.
  template <class Visit>
  void for_each_stretch(Interval some, const Visit& visit) const {
    int64_t within = some.begin % line_rows;
    int64_t line = some.begin / line_rows % image_lines;
    int64_t image = some.begin / line_rows / image_lines;
    for (int64_t left = some.size(); left > 0; within = 0) {
      const int64_t count = std::min(left, line_rows - within);
      visit(image * image_stride + line * line_stride + within * row_stride, count);
      left -= count;
      if (++line < image_lines) continue;
      line = 0;
      ++image;
    }
  }

  void row_offsets(Interval some, int64_t* out) const {
    for_each_stretch(some, [&](int64_t offset, int64_t count) {
      for (int64_t row = 0; row < count; ++row) *out++ = offset + row * row_stride;
    });
  }
};

// [image][block of channels][row][column][channel], at every `step`th row and column.
inline Matrix feature_map(int64_t images, int64_t channels, int64_t height, int64_t width, int block, int step = 1) {
  const int64_t down = divide_up(height, step);
  const int64_t across = divide_up(width, step);
  return {.rows = images * down * across,
          .columns = channels,
          .row_stride = int64_t{step} * block,
          .block = block,
          .spread = height * width,
          .line_rows = step == 1 ? down * across : across,
          .line_stride = step * width * block,
          .image_lines = step == 1 ? 1 : down,
          .image_stride = round_up(channels, block) * height * width};
}

// Values to read. With a scale they are read as relu(value * scale + shift), column by column, so that the output of a
// batch norm need not be stored.
struct Values {
  const float* data = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;
};

// What happens to sums as they are stored: relu(sum + bias + addend), and zero wherever the gate is not positive. Any
// may be null. The addend and the gate lie as the output does, and the addend may be the output.
struct Finish {
  // For whole vectors of columns.
  const float* bias = nullptr;
  const float* addend = nullptr;
  const float* gate = nullptr;
  bool relu = false;
};

}  // namespace gradmark::kernels
