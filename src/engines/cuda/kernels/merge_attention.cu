#include "common.cuh"

namespace gradmark::cuda::kernels {

// out [rows, heads * size] = the mean of paged_attention()'s splits, by their weights. Reads the splits and writes out.
template <int V>
__device__ __forceinline__ void merge_attention(Tiling t, Paging p, Tensor parts, Tensor sums, Tensor out) {
  const Share<V> share(t);
  const int head = share.channel / p.size;
  share.for_rows([&](int row) {
    float greatest = sums.get(row * p.splits, head);
    for (int split = 1; split < p.splits; ++split) greatest = fmaxf(greatest, sums.get(row * p.splits + split, head));
    Pack<V> answer{};
    float total = 0;
    GRADMARK_ROLLED for (int split = 0; split < p.splits; ++split) {
      const float weight = __expf(sums.get(row * p.splits + split, head) - greatest);
      const Pack<V> part = parts.load<V>(row * p.splits + split, share.channel);
      total += weight;
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) answer[v] += weight * part[v];
    }
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) answer[v] = __fdividef(answer[v], total);
    out.store(row, share.channel, answer);
  });
}

}  // namespace gradmark::cuda::kernels
