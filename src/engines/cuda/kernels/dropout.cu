#include "common.cuh"

namespace gradmark::cuda::kernels {

// y [rows, C] is x with values dropped at random, and the rest scaled up. The backward pass is this kernel again.
// Reads x and writes y.
template <int V>
__device__ __forceinline__ void dropout(Tiling t, Dropout drop, Tensor state, Tensor x, Tensor y) {
  const Share<V> share(t);
  const DropoutMask mask(drop, state);
  share.for_rows(
      [&](int row) { y.store(row, share.channel, mask.apply(t, row, share.channel, x.load<V>(row, share.channel))); });
}

}  // namespace gradmark::cuda::kernels
