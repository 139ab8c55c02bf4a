// Compiled once for each Highway target, hence the toggling guard.
#if defined(GRADMARK_KERNELS_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADMARK_KERNELS_PRODUCT_INL_H
#undef GRADMARK_KERNELS_PRODUCT_INL_H
#else
#define GRADMARK_KERNELS_PRODUCT_INL_H
#endif

#include <hwy/cache_control.h>

#include <array>

#include "engines/tuned/kernels/vector-inl.h"

// The innermost piece of a matrix product: as many sums as the registers hold.
HWY_BEFORE_NAMESPACE();
namespace gradmark::kernels::HWY_NAMESPACE {

constexpr int kLanes = hn::MaxLanes(Floats());
// AVX-512 has 32 registers, and the narrower targets 16.
constexpr int kPanelVectors = kLanes == 16 ? 4 : 2;
constexpr int kPanel = kPanelVectors * kLanes;

// out [kRows][kPanel] = a [depth / kLanes][kProductRows][kLanes] times b [depth][kPanel].
// Meanwhile it fetches `depth` cache lines from `ahead` on, for a later call.
template <int kRows>
HWY_NOINLINE void multiply_rows(const float* HWY_RESTRICT a, const float* HWY_RESTRICT b, int64_t depth,
                                const float* ahead, float* HWY_RESTRICT out) {
  std::array<Vector, size_t{kRows} * kPanelVectors> sums;
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kPanelVectors; ++i) sums[i] = zero();
  for (int64_t done = 0; done < depth; done += kLanes, a += kProductRows * kLanes) {
#pragma GCC unroll 2
    for (int lane = 0; lane < kLanes; ++lane, b += kPanel, ahead += 16) {
      __builtin_prefetch(ahead, 0, 2);
      std::array<Vector, kPanelVectors> columns;
#pragma GCC unroll 4
      for (int j = 0; j < kPanelVectors; ++j) columns[j] = load(b + j * kLanes);
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) {
        const Vector factor = splat(a[row * kLanes + lane]);
#pragma GCC unroll 4
        for (int j = 0; j < kPanelVectors; ++j) {
          sums[row * kPanelVectors + j] = hn::MulAdd(factor, columns[j], sums[row * kPanelVectors + j]);
        }
      }
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kPanelVectors; ++i) store(sums[i], out + i * kLanes);
}

// The same for any number of rows, which `a` holds in groups of kProductRows. Rows are computed in pairs, so `a` and
// `out` need room for an even number. It fetches the panel that follows `b` in memory.
HWY_INLINE void multiply(const float* a, const float* b, int64_t rows, int64_t depth, float* out) {
  const int64_t panel = depth * kPanel;
  for (int64_t row = 0, fetched = 0; row < rows; row += kProductRows, fetched += 16 * depth) {
    auto* piece = multiply_rows<kProductRows>;
    if (rows - row <= 4) piece = rows - row <= 2 ? multiply_rows<2> : multiply_rows<4>;
    piece(a + row * depth, b, depth, fetched < panel ? b + panel + fetched : b, out + row * kPanel);
  }
}

}  // namespace gradmark::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
