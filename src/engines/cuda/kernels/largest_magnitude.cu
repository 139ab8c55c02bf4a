#include "common.cuh"

namespace gradmark::cuda::kernels {

// Raises `largest`, one fp32 value, to the greatest magnitude in x [rows, C]. As bits, a NaN is the greatest of all.
// Reads x.
template <int V>
__device__ __forceinline__ void largest_magnitude(Tiling t, Tensor x, Tensor largest) {
  __shared__ unsigned of_block;
  const Share<V> share(t);
  if (threadIdx.x == 0) of_block = 0;
  __syncthreads();
  unsigned own = 0;
  share.template for_rows<4>([&](int row) { return x.load<V>(row, share.channel); },
                             [&](int, const Pack<V>& values) {
                               GRADMARK_UNROLL for (int v = 0; v < V; ++v) own =
                                   max(own, __float_as_uint(values[v]) & 0x7fffffffU);
                             });
  atomicMax(&of_block, own);
  __syncthreads();
  if (threadIdx.x == 0) atomicMax(&largest.at<unsigned>(), of_block);
}

}  // namespace gradmark::cuda::kernels
