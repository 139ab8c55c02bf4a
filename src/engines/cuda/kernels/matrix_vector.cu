#include "rows.cuh"

namespace gradmark::cuda::kernels {

// y [vectors, outputs] = x [vectors, inputs] * weights + bias, for up to kMostVectors. The tiling is of the weights
// [outputs, inputs], and V of them are 16 bytes. Quantised ones are a matrix of bytes, and have `scales`. Reads the
// weights once; x stays in the cache.
template <int V>
__device__ __forceinline__ void matrix_vector(Tiling t, int vectors, Tensor x, Tensor weights, Tensor scales,
                                              Tensor bias, Tensor y) {
  constexpr int kInWord = V / 4;
  constexpr int kPart = V < 8 ? V : 8;
  // These many loads come before the first use, so that enough bytes are on their way to fill the bandwidth.
  constexpr int kAhead = V <= 8 ? 4 : 2;
  using Words = Vector<unsigned, 4>;
  const RowShare<V> share(t);
  share.for_rows([&](int row) {
    const int output = min(row, t.rows - 1);
    const auto load = [&](int c) -> Words {
      if constexpr (V == 4) return weights.vector_at<float, unsigned, 4>(output, c);
      if constexpr (V == 8) return weights.vector_at<unsigned short, unsigned, 4>(output, c);
      return weights.vector_at<unsigned char, unsigned, 4>(output, c / V * 16);
    };
    float sums[kMostVectors] = {};
    const auto use = [&](int c, const Words& words) {
      const float scale = scales.load<1>(output, c / kScaledBlock, 1)[0];
      GRADMARK_UNROLL for (int first = 0; first < V; first += kPart) {
        if (V > kPart && c + first >= t.channels) continue;
        Pack<kPart> own;
        GRADMARK_UNROLL for (int v = 0; v < kPart; ++v) own[v] =
            scale * weight_in(weights.type, kInWord, words[(first + v) / kInWord], (first + v) % kInWord);
        GRADMARK_UNROLL for (int i = 0; i < kMostVectors; ++i) {
          if (i >= vectors) continue;
          const Pack<kPart> inputs = x.load<kPart>(i, c + first);
          GRADMARK_UNROLL for (int v = 0; v < kPart; ++v) sums[i] += own[v] * inputs[v];
        }
      }
    };
    const int step = t.lanes * V;
    int c = share.lane * V;
    GRADMARK_ROLLED for (; c + (kAhead - 1) * step < t.channels; c += kAhead * step) {
      Words loaded[kAhead];
      GRADMARK_UNROLL for (int i = 0; i < kAhead; ++i) loaded[i] = load(c + i * step);
      GRADMARK_UNROLL for (int i = 0; i < kAhead; ++i) use(c + i * step, loaded[i]);
    }
    GRADMARK_ROLLED for (; c < t.channels; c += step) use(c, load(c));
    GRADMARK_UNROLL for (int i = 0; i < kMostVectors; ++i) {
      if (i >= vectors) continue;
      const float sum = share.sum(sums[i]);
      if (row < t.rows && share.lane == 0) y.set(i, row, sum + bias.get(0, row));
    }
  });
}

}  // namespace gradmark::cuda::kernels
