#include "common.cuh"

namespace gradmark::cuda::kernels {

// y [output pixels, C] is the greatest of each window of x, and `places` has a byte for where in the window that was.
// With statistics, x first goes through their batch norm and a ReLU, whose output is then never stored.
// Reads x, and writes y and the places.
template <int V>
__device__ __forceinline__ void max_pool(Tiling t, Pool pool, Tensor x, Tensor statistics, Tensor y, Tensor places) {
  const Share<V> share(t);
  const Pack<V> scale = statistics.load<V>(kScale, share.channel);
  const Pack<V> shift = statistics.load<V>(kShift, share.channel);
  share.for_rows([&](int row) {
    const int left = row % pool.out_width * pool.stride - pool.padding;
    const int top = row / pool.out_width % pool.out_height * pool.stride - pool.padding;
    const int image = row / (pool.out_width * pool.out_height);
    Pack<V> best;
    Pack<V> place;
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      best[v] = statistics ? 0 : __uint_as_float(0xff800000U);
      place[v] = kNoMaximum;
    }
    for (int i = 0; i < pool.kernel; ++i) {
      GRADMARK_UNROLL for (int j = 0; j < pool.kernel; ++j) {
        // Past an edge it meets the edge's own pixel again, which changes no maximum and needs no branch.
        const int down = min(max(top + i, 0), pool.in_height - 1);
        const int across = min(max(left + j, 0), pool.in_width - 1);
        const float here = static_cast<float>((down - top) * pool.kernel + across - left);
        const Pack<V> values = x.load<V>((image * pool.in_height + down) * pool.in_width + across, share.channel);
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
          const float value = statistics ? values[v] * scale[v] + shift[v] : values[v];
          if (value > best[v] || value != value) {
            best[v] = value;
            place[v] = here;
          }
        }
      }
    }
    y.store(row, share.channel, best);
    places.store(row, share.channel, place);
  });
}

}  // namespace gradmark::cuda::kernels
