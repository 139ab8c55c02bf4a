#include "engines/tuned/kernels/winograd.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/tuned/kernels/winograd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "engines/tuned/kernels/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradmark::kernels::HWY_NAMESPACE {

// The polynomials are evaluated at 0, ±kA, ±kB and infinity. These round less than the textbook's ±1 and ±2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;

using Six = std::array<Vector, 6>;

HWY_INLINE Six to_points(const Six& d) {
  const auto ends = [&](int first) HWY_ATTR {
    return hn::MulAdd(splat(kA * kA * kB * kB), d[first],
                      hn::NegMulAdd(splat(kA * kA + kB * kB), d[first + 2], d[first + 4]));
  };
  const Vector even_a = hn::NegMulAdd(splat(kB * kB), d[2], d[4]);
  const Vector odd_a = hn::NegMulAdd(splat(kB * kB), d[1], d[3]);
  const Vector even_b = hn::NegMulAdd(splat(kA * kA), d[2], d[4]);
  const Vector odd_b = hn::NegMulAdd(splat(kA * kA), d[1], d[3]);
  return {ends(0),
          hn::MulAdd(splat(kA), odd_a, even_a),
          hn::NegMulAdd(splat(kA), odd_a, even_a),
          hn::MulAdd(splat(kB), odd_b, even_b),
          hn::NegMulAdd(splat(kB), odd_b, even_b),
          ends(1)};
}

HWY_INLINE std::array<Vector, 4> from_points(const Six& m) {
  const Vector even_a = hn::Add(m[1], m[2]);
  const Vector odd_a = hn::Sub(m[1], m[2]);
  const Vector even_b = hn::Add(m[3], m[4]);
  const Vector odd_b = hn::Sub(m[3], m[4]);
  return {hn::Add(m[0], hn::Add(even_a, even_b)), hn::MulAdd(splat(kA), odd_a, hn::Mul(splat(kB), odd_b)),
          hn::MulAdd(splat(kA * kA), even_a, hn::Mul(splat(kB * kB), even_b)),
          hn::MulAdd(splat(kA * kA * kA), odd_a, hn::MulAdd(splat(kB * kB * kB), odd_b, m[5]))};
}

// A tile's corner in the output.
struct Corner {
  int64_t image, row, column;
};

HWY_INLINE Corner corner_of(const WinogradShape& s, int64_t tile) {
  const auto across = static_cast<int>(s.tiles_across());
  const auto down = static_cast<int>(s.tiles_down());
  const auto index = static_cast<int>(tile);
  return {index / across / down, 4 * (index / across % down), 4 * (index % across)};
}

// Where a vector of channels starts within an image.
HWY_INLINE int64_t channel_offset(int64_t channel, int64_t pixels, int block) {
  const int64_t within = channel & (block - 1);
  return (channel - within) * pixels + within;
}

// `x` points at the 6x6 patch's first pixel, which may lie in the padding.
template <bool kWhole>
HWY_INLINE void transform_patch(const WinogradShape& s, const float* x, int64_t top, int64_t left, float* out,
                                int64_t stride) {
  std::array<Six, 6> rows;
#pragma GCC unroll 6
  for (int i = 0; i < 6; ++i) {
    const bool row_inside = top + i >= 0 && top + i < s.height;
    Six row;
#pragma GCC unroll 6
    for (int j = 0; j < 6; ++j) {
      const bool inside = kWhole || (row_inside && left + j >= 0 && left + j < s.width);
      row[j] = inside ? load(x + (i * s.width + j) * s.block) : zero();
    }
    rows[i] = to_points(row);
  }
#pragma GCC unroll 6
  for (int j = 0; j < 6; ++j) {
    const Six column = to_points({rows[0][j], rows[1][j], rows[2][j], rows[3][j], rows[4][j], rows[5][j]});
#pragma GCC unroll 6
    for (int i = 0; i < 6; ++i) store(column[i], out + (6 * i + j) * stride);
  }
}

// Into 36 matrices [tile][channel], `stride` apart, each laid out as multiply() takes it.
void transform_input(const WinogradShape s, const float* x, Interval tiles, float* out, int64_t stride) {
  const int64_t depth = round_up(s.in_channels, s.block);
  const int64_t pixels = s.height * s.width;
  for (int64_t channel = 0; channel < depth; channel += kLanes) {
    for (int64_t row = 0; row < tiles.end - tiles.begin; ++row) {
      const Corner corner = corner_of(s, tiles.begin + row);
      const int64_t top = corner.row - s.padding;
      const int64_t left = corner.column - s.padding;
      const float* from = x + corner.image * depth * pixels + channel_offset(channel, pixels, s.block) +
                          (top * s.width + left) * s.block;
      const int64_t within = row % kProductRows;
      float* to = out + (row - within) * depth + channel * kProductRows + within * kLanes;
      if (top >= 0 && left >= 0 && top + 6 <= s.height && left + 6 <= s.width) {
        transform_patch<true>(s, from, top, left, to, stride);
      } else {
        transform_patch<false>(s, from, top, left, to, stride);
      }
    }
  }
}

HWY_INLINE void finish_tile(const Winograd& work, const float* sums, int64_t stride, Vector bias, const Corner& corner,
                            int64_t offset) {
  const WinogradShape& s = work.shape;
  std::array<std::array<Vector, 4>, 6> columns;
#pragma GCC unroll 6
  for (int j = 0; j < 6; ++j) {
    Six column;
#pragma GCC unroll 6
    for (int i = 0; i < 6; ++i) column[i] = load(sums + (6 * i + j) * stride);
    columns[j] = from_points(column);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    if (corner.row + i >= s.out_height()) break;
    const auto row =
        from_points({columns[0][i], columns[1][i], columns[2][i], columns[3][i], columns[4][i], columns[5][i]});
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) {
      if (corner.column + j >= s.out_width()) break;
      const int64_t at = offset + (i * s.out_width() + j) * s.block;
      Vector value = hn::Add(row[j], bias);
      if (work.residual != nullptr) value = hn::Add(value, load(work.residual + at));
      store(work.relu ? relu(value) : value, work.y + at);
    }
  }
}

// From 36 matrices [tile][kPanel], `stride` apart.
void transform_output(const Winograd work, const float* sums, int64_t stride, Interval tiles, int64_t first_channel) {
  const WinogradShape& s = work.shape;
  const int64_t channels = round_up(s.out_channels, s.block);
  const int64_t pixels = s.out_height() * s.out_width();
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const Corner corner = corner_of(s, tile);
    const int64_t start = corner.image * channels * pixels + (corner.row * s.out_width() + corner.column) * s.block;
    for (int64_t channel = first_channel; channel < std::min(channels, first_channel + kPanel); channel += kLanes) {
      finish_tile(work, sums + (tile - tiles.begin) * kPanel + channel - first_channel, stride,
                  load(work.bias + channel), corner, start + channel_offset(channel, pixels, s.block));
    }
  }
}

// A cache line more than a matrix needs, or all 36 would compete for the same cache sets.
HWY_INLINE int64_t matrix_stride(int64_t tiles, int64_t columns) {
  return round_up(tiles, kProductRows) * columns + 16;
}

int64_t scratch_size(const WinogradShape& shape, int64_t tiles) {
  return 36 * (matrix_stride(tiles, round_up(shape.in_channels, shape.block)) + matrix_stride(tiles, kPanel));
}

void winograd(const Winograd& work, Interval tiles, Interval panels, float* scratch) {
  const int64_t count = tiles.end - tiles.begin;
  const int64_t depth = round_up(work.shape.in_channels, work.shape.block);
  const int64_t in_stride = matrix_stride(count, depth);
  const int64_t out_stride = matrix_stride(count, kPanel);
  float* sums = scratch + 36 * in_stride;
  transform_input(work.shape, work.x, tiles, scratch, in_stride);
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    for (int64_t point = 0; point < 36; ++point) {
      multiply(scratch + point * in_stride, work.transformed_weights + (36 * panel + point) * depth * kPanel, count,
               depth, sums + point * out_stride);
    }
    transform_output(work, sums, out_stride, tiles, panel * kPanel);
  }
}

// Into [panel][point][in][kPanel].
void transform_weights(const WinogradShape& shape, const float* weights, float* transformed) {
  const auto at_points = [](double g0, double g1, double g2) {
    const auto at = [&](double x, double other) {
      return (g0 + g1 * x + g2 * x * x) / (2 * x * x * (x * x - other * other));
    };
    return std::array{g0 / (kA * kA * kB * kB), at(kA, kB), at(-kA, kB), at(kB, kA), at(-kB, kA), g2};
  };
  const int64_t depth = round_up(shape.in_channels, shape.block);
  for (int64_t in = 0; in < shape.in_channels; ++in) {
    for (int64_t out = 0; out < shape.out_channels; ++out) {
      const float* g = weights + 9 * (out * shape.in_channels + in);
      const std::array rows{at_points(g[0], g[1], g[2]), at_points(g[3], g[4], g[5]), at_points(g[6], g[7], g[8])};
      float* to = transformed + (36 * (out / kPanel) * depth + in) * kPanel + out % kPanel;
      for (int j = 0; j < 6; ++j) {
        const auto column = at_points(rows[0][j], rows[1][j], rows[2][j]);
        for (int i = 0; i < 6; ++i) to[(6 * i + j) * depth * kPanel] = static_cast<float>(column[i]);
      }
    }
  }
}

}  // namespace gradmark::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradmark::kernels {

HWY_EXPORT(scratch_size);
HWY_EXPORT(winograd);
HWY_EXPORT(transform_weights);

int64_t WinogradShape::transformed_weights_size() const {
  return 36 * panels() * panel_width() * round_up(in_channels, block);
}

int64_t WinogradShape::scratch_size(int64_t tiles) const { return HWY_DYNAMIC_DISPATCH(scratch_size)(*this, tiles); }

void transform_weights(const WinogradShape& shape, std::span<const float> weights, float* transformed) {
  HWY_DYNAMIC_DISPATCH(transform_weights)(shape, weights.data(), transformed);
}

void winograd(const Winograd& work, Interval tiles, Interval panels, float* scratch) {
  HWY_DYNAMIC_DISPATCH(winograd)(work, tiles, panels, scratch);
}

}  // namespace gradmark::kernels
#endif
