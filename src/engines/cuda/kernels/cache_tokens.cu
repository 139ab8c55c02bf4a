#include "common.cuh"

namespace gradmark::cuda::kernels {

// Turns the queries and keys of qkv [tokens, (heads + 2 * key heads) * size] by each token's int64 position, if there
// is a rotary_table(), and writes its keys and values to its int64 slot of the cache. A slot below 0 is padding. The
// tiling is of the heads' first halves. Reads qkv, and writes the queries and the cache.
template <int V>
__device__ __forceinline__ void cache_tokens(Tiling t, Paging p, Tensor positions, Tensor slots, Tensor table,
                                             Tensor qkv, Tensor keys, Tensor values) {
  const Share<V> share(t);
  const int half = p.size / 2;
  const int head = share.channel / half;
  const int within = share.channel % half;
  const int c = head * p.size + within;
  share.for_rows([&](int row) {
    const int slot = static_cast<int>(slots.at<long long>(row));
    if (slot < 0) return;
    Pack<V> first = qkv.load<V>(row, c);
    Pack<V> second = qkv.load<V>(row, c + half);
    if (table && head < p.heads + p.key_heads) {
      const int position = static_cast<int>(positions.at<long long>(row));
      const Pack<V> cosines = table.load<V>(position, within);
      const Pack<V> sines = table.load<V>(position, half + within);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
        const float old = first[v];
        first[v] = old * cosines[v] - second[v] * sines[v];
        second[v] = second[v] * cosines[v] + old * sines[v];
      }
    }
    const auto write = [&](const Tensor& to, int at, int channel) {
      to.store(at, channel, first);
      to.store(at, channel + half, second);
    };
    if (head < p.heads) {
      write(qkv, row, c);
    } else if (head < p.heads + p.key_heads) {
      write(keys, slot, c - p.heads * p.size);
    } else {
      write(values, slot, c - (p.heads + p.key_heads) * p.size);
    }
  });
}

}  // namespace gradmark::cuda::kernels
