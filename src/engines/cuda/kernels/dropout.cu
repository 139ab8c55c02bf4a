#include "common.cuh"

namespace gradmark::cuda::kernels {

// y [rows, C] is x with values dropped at random, and the rest scaled up. The choice depends only on the seed, the step
// and the position, so the backward pass is this kernel again and no mask is stored.
// Reads x and writes y.
template <int V>
__device__ __forceinline__ void dropout(Tiling t, Dropout drop, Tensor state, Tensor x, Tensor y) {
  using Bits = unsigned long long;
  // SplitMix64.
  const auto draw = [](Bits seed, Bits index) {
    Bits z = seed + (index + 1) * 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
  };
  const Share<V> share(t);
  const Bits key = draw(static_cast<Bits>(drop.seed_high) << 32 | drop.seed_low, state.at<StepState>().steps);
  share.for_rows([&](int row) {
    Pack<V> values = x.load<V>(row, share.channel);
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      const auto bits = static_cast<unsigned>(draw(key, static_cast<Bits>(row) * t.channels + share.channel + v) >> 40);
      values[v] *= static_cast<float>(bits) * 0x1p-24F < drop.rate ? 0 : 1 / (1 - drop.rate);
    }
    y.store(row, share.channel, values);
  });
}

}  // namespace gradmark::cuda::kernels
