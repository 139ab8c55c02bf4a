#include "rows.cuh"

namespace gradmark::cuda::kernels {

// y [tokens, C] = x + a row of the table: the one that an int64 index names, or without indices the token's position,
// which starts again after `period` rows. x is optional. Reads x and those rows, and writes y.
template <int V>
__device__ __forceinline__ void embedding(Tiling t, int period, Tensor indices, Tensor table, Tensor x, Tensor y) {
  const Share<V> share(t);
  share.for_rows([&](int row) {
    const int index = indices ? static_cast<int>(indices.at<long long>(row)) : row % period;
    y.store(row, share.channel, plus(table.load<V>(index, share.channel), x.load<V>(row, share.channel)));
  });
}

}  // namespace gradmark::cuda::kernels
