#include "common.cuh"

namespace gradmark::cuda::kernels {

// Attention of one new token in each row, over the first `lengths` positions of the pages in that row of `pages`; both
// are int64. A block takes one split of the positions for one group of heads. `lanes` threads share a key, and the
// block reads `block_rows` keys at a time. `out` is [rows * splits, heads * size]. With several splits, `sums` [rows *
// splits, heads] gets the logarithm of each one's weight, for merge_attention(). Reads those keys and values once for a
// group.
template <int V>
__device__ __forceinline__ void paged_attention(Tiling t, Paging p, Tensor lengths, Tensor pages, Tensor queries,
                                                Tensor keys, Tensor values, Tensor out, Tensor sums) {
  constexpr float kNothing = -1e30F;
  const int first_head = static_cast<int>(blockIdx.x % t.tiles) * p.group;
  const int split = static_cast<int>(blockIdx.x / t.tiles % p.splits);
  const int row = static_cast<int>(blockIdx.x / t.tiles / p.splits);
  const int lane = static_cast<int>(threadIdx.x % t.lanes);
  const int turn = static_cast<int>(threadIdx.x / t.lanes);
  const bool has_work = lane * V < p.size;
  const int within = has_work ? lane * V : 0;
  const int channel = first_head / (p.heads / p.key_heads) * p.size + within;

  const int length = static_cast<int>(lengths.at<long long>(row));
  const int start = p.window > 0 ? max(0, length - p.window) : 0;
  const int each = (length - start + p.splits - 1) / p.splits;
  const int end = min(length, start + (split + 1) * each);

  Pack<V> query[kMostGroup];
  Pack<V> mixed[kMostGroup] = {};
  float most[kMostGroup];
  float total[kMostGroup] = {};
  GRADMARK_UNROLL for (int g = 0; g < kMostGroup; ++g) {
    most[g] = kNothing;
    if (g < p.group) query[g] = queries.load<V>(row, (first_head + g) * p.size + within);
  }
  const float scale = has_work ? rsqrtf(static_cast<float>(p.size)) : 0;
  // Every thread takes every turn, since all must come to the shuffles.
  GRADMARK_ROLLED for (int first = start + split * each; first < end; first += t.block_rows) {
    const int position = min(first + turn, end - 1);
    const int slot =
        static_cast<int>(pages.at<long long>(row, position / p.page_tokens)) * p.page_tokens + position % p.page_tokens;
    const Pack<V> key = keys.load<V>(slot, channel);
    const Pack<V> value = values.load<V>(slot, channel);
    GRADMARK_UNROLL for (int g = 0; g < kMostGroup; ++g) {
      if (g >= p.group) continue;
      float score = 0;
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) score += query[g][v] * key[v];
      score *= scale;
      GRADMARK_UNROLL for (int distance = 16; distance > 0; distance /= 2) {
        if (distance < t.lanes) score += __shfl_xor_sync(0xffffffffU, score, distance);
      }
      if (first + turn >= end) continue;
      const float next = fmaxf(most[g], score);
      const float kept = __expf(most[g] - next);
      const float weight = __expf(score - next);
      most[g] = next;
      total[g] = total[g] * kept + weight;
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) mixed[g][v] = mixed[g][v] * kept + weight * value[v];
    }
  }

  __shared__ Pack<V> of_threads[kMostThreads];
  __shared__ float mosts[kMostThreads];
  __shared__ float totals[kMostThreads];
  GRADMARK_UNROLL for (int g = 0; g < kMostGroup; ++g) {
    if (g >= p.group) continue;
    __syncthreads();
    of_threads[threadIdx.x] = mixed[g];
    mosts[threadIdx.x] = most[g];
    totals[threadIdx.x] = total[g];
    __syncthreads();
    if (turn != 0 || !has_work) continue;
    float greatest = kNothing;
    GRADMARK_ROLLED for (int i = 0; i < t.block_rows; ++i) greatest = fmaxf(greatest, mosts[i * t.lanes]);
    Pack<V> answer{};
    float sum = 0;
    GRADMARK_ROLLED for (int i = 0; i < t.block_rows; ++i) {
      const float weight = __expf(mosts[i * t.lanes] - greatest);
      sum += weight * totals[i * t.lanes];
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) answer[v] += weight * of_threads[i * t.lanes + lane][v];
    }
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) answer[v] = sum == 0 ? 0 : __fdividef(answer[v], sum);
    out.store(row * p.splits + split, (first_head + g) * p.size + within, answer);
    if (lane == 0) sums.set(row * p.splits + split, first_head + g, sum == 0 ? kNothing : greatest + logf(sum));
  }
}

}  // namespace gradmark::cuda::kernels
