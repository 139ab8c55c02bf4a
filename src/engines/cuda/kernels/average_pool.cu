#include "common.cuh"

namespace gradmark::cuda::kernels {

// y [pixels, C] is the mean of the window around each pixel of x. Without padding in the count, the backward pass
// differs only in dividing by the size of its neighbour's window and not its own.
// Reads x and writes y.
template <int V>
__device__ __forceinline__ void average_pool(Tiling t, Pool pool, int counts_padding, int is_backward, Tensor x,
                                             Tensor y) {
  const Share<V> share(t);
  const auto share_of = [&](int centre, int size) {
    const int extent = min(centre + pool.padding, size - 1) - max(centre - pool.padding, 0) + 1;
    return __fdividef(1, static_cast<float>(counts_padding != 0 ? pool.kernel : extent));
  };
  share.for_rows([&](int row) {
    const int across = row % pool.in_width;
    const int down = row / pool.in_width % pool.in_height;
    Pack<V> total{};
    for (int i = -pool.padding; i <= pool.padding; ++i) {
      GRADMARK_UNROLL for (int j = -pool.padding; j <= pool.padding; ++j) {
        const bool is_inside =
            down + i >= 0 && down + i < pool.in_height && across + j >= 0 && across + j < pool.in_width;
        const float weight =
            share_of(down + is_backward * i, pool.in_height) * share_of(across + is_backward * j, pool.in_width);
        // Past an edge it reads its own pixel, so that no load waits behind a branch.
        const Pack<V> values = x.load<V>(is_inside ? row + i * pool.in_width + j : row, share.channel);
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) total[v] += is_inside ? values[v] * weight : 0;
      }
    }
    y.store(row, share.channel, total);
  });
}

}  // namespace gradmark::cuda::kernels
