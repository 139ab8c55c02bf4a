#pragma once

#include <cstdint>

#include "graph/passes/memory_plan.h"
#include "tensor/dtype.h"

namespace gradmark::cuda {

// A matrix in a step's memory, or nothing. A feature map is channels-last, so it has a row for each pixel; a
// convolution's weights have one for each output channel and place in the window.
struct Tensor {
  Buffer buffer;
  DType type = DType::kFp32;
  int64_t rows = 0;
  int channels = 0;
  // From one row to the next, in elements.
  int pitch = channels;
  // What 1 stands for, in an integer type.
  float scale = 1;

  explicit operator bool() const { return static_cast<bool>(buffer); }
  bool is_dense() const { return pitch == channels; }
  int64_t count() const { return rows * channels; }
  size_t bytes() const { return static_cast<size_t>(count()) * size_of(type); }
  bool starts_as(const Tensor& other) const {
    return buffer.id == other.buffer.id && buffer.offset == other.buffer.offset;
  }

  // The dense matrix that starts so many elements into this one.
  Tensor part(int64_t first, int64_t new_rows, int new_channels) const {
    Tensor view = *this;
    view.buffer.offset += first * size_of(type);
    view.rows = new_rows;
    view.pitch = view.channels = new_channels;
    return view;
  }
  Tensor row(int64_t index) const { return part(index * pitch, 1, channels); }
  Tensor columns(int first, int new_channels) const {
    Tensor view = part(first, rows, new_channels);
    view.pitch = pitch;
    return view;
  }
};

}  // namespace gradmark::cuda
