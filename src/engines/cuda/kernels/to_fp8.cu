#include "common.cuh"

namespace gradmark::cuda::kernels {

// To the nearest, and to the even one of two. The first is in the low byte.
__device__ __forceinline__ unsigned fp8_pair(bool is_e5m2, float first, float second) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
  unsigned short pair;
  if (is_e5m2) {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(first), "f"(second));
  }
  return pair;
#else
  const int fraction = is_e5m2 ? 2 : 3;
  const int least = is_e5m2 ? -14 : -6;
  const auto one = [&](float value) {
    if (value != value) return 0x7fU;
    const float size = fminf(fabsf(value), is_e5m2 ? 57344.0F : 448.0F);
    const int exponent = max(static_cast<int>(__float_as_uint(size) >> 23) - 127, least);
    const int steps = __float2int_rn(size * __uint_as_float(static_cast<unsigned>(127 + fraction - exponent) << 23));
    return (__float_as_uint(value) >> 24 & 0x80U) | static_cast<unsigned>(((exponent - least) << fraction) + steps);
  };
  return one(first) | one(second) << 8;
#endif
}

// Scales x [rows, C] so that its largest magnitude is fp8's, and writes it as y [rows, C] and as `turned` [C, rows], of
// which either is optional. `scale` gets what 1 stands for. A block takes one square of kFp8Tile; C is a multiple of
// 16, and with `turned` so are the rows. Reads x, and writes y and `turned`.
template <int V>
__device__ __forceinline__ void to_fp8(Tiling t, int is_e5m2, Tensor x, Tensor largest, Tensor scale, Tensor y,
                                       Tensor turned) {
  static_assert(V == 8);
  // The spare word spreads a column over the banks.
  __shared__ unsigned square[kFp8Tile][kFp8Tile / 4 + 1];
  const int thread = static_cast<int>(threadIdx.x);
  const int top = static_cast<int>(blockIdx.x / t.tiles) * kFp8Tile;
  const int left = static_cast<int>(blockIdx.x % t.tiles) * kFp8Tile;
  const float found = largest.get(0, 0);
  const float unit = (found < 1e-12F ? 1e-12F : found) * (is_e5m2 != 0 ? 1 / 57344.0F : 1 / 448.0F);
  const float factor = __fdividef(1, unit);
  if (blockIdx.x == 0 && thread == 0) scale.set(0, 0, unit);
  GRADMARK_UNROLL for (int half = 0; half < 2; ++half) {
    const int row = half * kFp8Tile / 2 + thread / 8;
    const int c = thread % 8 * V;
    if (top + row >= t.rows || left + c >= t.channels) continue;
    const Pack<V> values = x.load<V>(top + row, left + c);
    Vector<unsigned, 2> words;
    GRADMARK_UNROLL for (int i = 0; i < 2; ++i) {
      words[i] = fp8_pair(is_e5m2 != 0, values[4 * i] * factor, values[4 * i + 1] * factor) |
                 fp8_pair(is_e5m2 != 0, values[4 * i + 2] * factor, values[4 * i + 3] * factor) << 16;
      if (turned) square[row][c / 4 + i] = words[i];
    }
    if (y) y.vector_at<unsigned char, unsigned, 2>(top + row, left + c) = words;
  }
  if (!turned) return;
  __syncthreads();
  const int c = thread / 4;
  const int first = thread % 4 * 16;
  if (top + first >= t.rows || left + c >= t.channels) return;
  Vector<unsigned, 4> words{};
  GRADMARK_UNROLL for (int i = 0; i < 16; ++i) words[i / 4] |= (square[first + i][c / 4] >> c % 4 * 8 & 0xffU)
                                                               << i % 4 * 8;
  turned.vector_at<unsigned char, unsigned, 4>(left + c, top + first) = words;
}

}  // namespace gradmark::cuda::kernels
