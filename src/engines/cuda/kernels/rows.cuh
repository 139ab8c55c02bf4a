#pragma once

#include "common.cuh"

namespace gradmark::cuda::kernels {

// For kernels that reduce along each row. The tiling has one tile, whose `lanes` threads go along a row together; they
// are a power of two, or whole warps.
template <int V>
struct RowShare {
  __device__ __forceinline__ explicit RowShare(const Tiling& tiling)
      : t(tiling), lane(static_cast<int>(threadIdx.x % t.lanes)), slot(static_cast<int>(threadIdx.x / t.lanes)) {}

  // A thread can then keep its part of a row in registers. Otherwise it reads that again, from the cache.
  __device__ __forceinline__ bool has_one_pack() const { return t.lanes * V >= t.channels; }

  // Every thread takes every turn, even past the last row, since all must come to each reduction.
  template <class Use>
  __device__ __forceinline__ void for_rows(Use use) const {
    GRADMARK_ROLLED for (int first = static_cast<int>(blockIdx.x) * t.block_rows; first < t.rows;
                         first += t.chunks * t.block_rows) use(first + slot);
  }

  // Calls `use(channel)` for each of this thread's packs of that row.
  template <class Use>
  __device__ __forceinline__ void for_packs(int row, Use use) const {
    if (row >= t.rows) return;
    if (has_one_pack()) {
      if (lane * V < t.channels) use(lane * V);
      return;
    }
    GRADMARK_ROLLED for (int channel = lane * V; channel < t.channels; channel += t.lanes * V) use(channel);
  }

  // Each of a row's threads gets the answer.
  template <class Combine>
  __device__ __forceinline__ float reduce(float value, Combine combine) const {
    GRADMARK_UNROLL for (int distance = 16; distance > 0; distance /= 2) {
      if (distance < t.lanes) value = combine(value, __shfl_xor_sync(0xffffffffU, value, distance));
    }
    if (t.lanes <= 32) return value;
    __shared__ float of_warps[kMostThreads / 32];
    __syncthreads();
    if (lane % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warps[slot * t.lanes / 32];
    for (int warp = 1; warp < t.lanes / 32; ++warp) value = combine(value, of_warps[slot * t.lanes / 32 + warp]);
    return value;
  }

  __device__ __forceinline__ float sum(float value) const {
    return reduce(value, [](float a, float b) { return a + b; });
  }
  __device__ __forceinline__ float mean(float value) const { return sum(value) * (1 / static_cast<float>(t.channels)); }

  const Tiling t;
  const int lane;
  // Which of the block's rows is this thread's.
  const int slot;
};

template <int V>
__device__ __forceinline__ Pack<V> plus(Pack<V> a, const Pack<V>& b) {
  GRADMARK_UNROLL for (int v = 0; v < V; ++v) a[v] += b[v];
  return a;
}

}  // namespace gradmark::cuda::kernels
