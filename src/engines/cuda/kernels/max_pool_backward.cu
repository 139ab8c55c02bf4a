#include "common.cuh"

namespace gradmark::cuda::kernels {

// dx [input pixels, C]: each pixel gathers dy from the windows whose maximum it was.
// Reads dy and the places, and writes dx.
template <int V>
__device__ __forceinline__ void max_pool_backward(Tiling t, Pool pool, Tensor dy, Tensor places, Tensor dx) {
  const Share<V> share(t);
  const int windows = (pool.kernel + pool.stride - 1) / pool.stride;
  share.for_rows([&](int row) {
    const int across = row % pool.in_width + pool.padding;
    const int down = row / pool.in_width % pool.in_height + pool.padding;
    const int image = row / (pool.in_width * pool.in_height);
    Pack<V> total{};
    GRADMARK_UNROLL for (int i = 0; i < windows; ++i) {
      GRADMARK_UNROLL for (int j = 0; j < windows; ++j) {
        const int window_row = down / pool.stride - i;
        const int window_column = across / pool.stride - j;
        const int below = down - window_row * pool.stride;
        const int beside = across - window_column * pool.stride;
        const bool covers = window_row >= 0 && window_row < pool.out_height && below < pool.kernel &&
                            window_column >= 0 && window_column < pool.out_width && beside < pool.kernel;
        // One that does not is read all the same, from the cache, so that no load waits behind a branch.
        const int window = (image * pool.out_height + min(max(window_row, 0), pool.out_height - 1)) * pool.out_width +
                           min(max(window_column, 0), pool.out_width - 1);
        const float here = covers ? static_cast<float>(below * pool.kernel + beside) : -1;
        const Pack<V> place = places.load<V>(window, share.channel);
        const Pack<V> values = dy.load<V>(window, share.channel);
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
          if (place[v] == here) total[v] += values[v];
        }
      }
    }
    dx.store(row, share.channel, total);
  });
}

}  // namespace gradmark::cuda::kernels
