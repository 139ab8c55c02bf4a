#include "common.cuh"

namespace gradmark::cuda::kernels {

// Notes in the state whether any gradient is not finite.
// Reads the gradients.
template <int V>
__device__ __forceinline__ void find_overflow(Tiling t, Tensor gradients, Tensor state) {
  const Share<V> share(t);
  bool is_finite = true;
  share.template for_rows<4>([&](int row) { return gradients.load<V>(row, share.channel); },
                             [&](int, const Pack<V>& values) {
                               GRADMARK_UNROLL for (int v = 0; v < V; ++v) is_finite &=
                                   fabsf(values[v]) <= 3.4028235e38F;
                             });
  if (!is_finite) state.at<StepState>().overflowed = 1;
}

}  // namespace gradmark::cuda::kernels
