#include "common.cuh"

namespace gradmark::cuda::kernels {

// totals [1, C] = the sum of the rows of some partial sums.
template <int V>
__device__ __forceinline__ void column_sums(Tiling t, Tensor partials, Tensor totals) {
  const Share<V> share(t);
  Pack<V> sums{};
  share.template for_rows<4>([&](int row) { return partials.get(row, share.channel); },
                             [&](int, float value) { sums[0] += value; });
  share.for_sums(sums, {}, [&](int c, float total, float) { totals.set(0, c, total); });
}

}  // namespace gradmark::cuda::kernels
