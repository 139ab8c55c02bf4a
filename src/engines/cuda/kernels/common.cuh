#pragma once

#include "constants.h"
#include "tensor.cuh"

// How every kernel finds its share of a Tiling. A kernel is a function template on V, the channels in a pack; its
// parameters are the tiling, any further constants, and then its operands.
namespace gradmark::cuda::kernels {

template <int V>
struct Share {
  __device__ __forceinline__ explicit Share(const Tiling& tiling)
      : t(tiling),
        first_channel(static_cast<int>(blockIdx.x % t.tiles) * t.lanes * V),
        chunk(static_cast<int>(blockIdx.x / t.tiles % t.chunks)),
        sample(static_cast<int>(blockIdx.x / t.tiles / t.chunks)) {
    channel = first_channel + static_cast<int>(threadIdx.x % t.lanes) * V;
    has_work = t.tiles * t.lanes * V == t.channels || channel < t.channels;
    if (!has_work) channel = 0;
  }

  // Calls `use(row, load(row))` for each of this thread's rows. kAhead loads come before the first use, so that enough
  // bytes are on their way to fill the memory's bandwidth.
  template <int kAhead, class Load, class Use>
  __device__ __forceinline__ void for_rows(Load load, Use use) const {
    if (!has_work) return;
    const int step = t.chunks * t.block_rows;
    int row = first_row();
    // With no branch between the loads, at which the first would be waited for.
    GRADMARK_ROLLED for (; row + (kAhead - 1) * step < t.rows; row += kAhead * step) {
      decltype(load(0)) loaded[kAhead];
      GRADMARK_UNROLL for (int i = 0; i < kAhead; ++i) loaded[i] = load(row + i * step);
      GRADMARK_UNROLL for (int i = 0; i < kAhead; ++i) use(row + i * step, loaded[i]);
    }
    GRADMARK_ROLLED for (; kAhead > 1 && row < t.rows; row += step) use(row, load(row));
  }

  template <class Use>
  __device__ __forceinline__ void for_rows(Use use) const {
    if (!has_work) return;
    for (int row = first_row(); row < t.rows; row += t.chunks * t.block_rows) use(row);
  }

  __device__ __forceinline__ int first_row() const {
    return chunk * t.block_rows + static_cast<int>(threadIdx.x / t.lanes);
  }

  // The kernel before this one wrote its last rows last, so those are still in the L2 cache. A pass that starts with
  // them leaves the first rows there for the next.
  __device__ __forceinline__ int from_the_end(int row) const { return t.rows - 1 - row; }

  // Adds up two packs over the block's threads, and calls `use(channel, first, second)` once for each of its channels.
  template <class Use>
  __device__ __forceinline__ void for_sums(const Pack<V>& first, const Pack<V>& second, Use use) const {
    __shared__ Pack<V> shared[2][kMostThreads];
    shared[0][threadIdx.x] = first;
    shared[1][threadIdx.x] = second;
    __syncthreads();
    for (int i = static_cast<int>(threadIdx.x); i < t.lanes * V && first_channel + i < t.channels;
         i += t.lanes * t.block_rows) {
      float sums[2] = {};
      for (int row = 0; row < t.block_rows; ++row) {
        sums[0] += shared[0][row * t.lanes + i / V][i % V];
        sums[1] += shared[1][row * t.lanes + i / V][i % V];
      }
      use(first_channel + i, sums[0], sums[1]);
    }
  }

  // Partial sums are [2 * chunks, C]: a row for each chunk's first sum, and then a row for each one's second.
  __device__ __forceinline__ void store_partial_sums(const Pack<V>& first, const Pack<V>& second,
                                                     const Tensor& partials) const {
    for_sums(first, second, [&](int c, float one, float other) {
      partials.set(chunk, c, one);
      partials.set(t.chunks + chunk, c, other);
    });
  }

  // For a tiling whose rows are the chunks of an earlier one. Calls `use` as for_sums() does.
  template <class Use>
  __device__ __forceinline__ void for_totals(const Tensor& partials, Use use) const {
    Pack<V> first{};
    Pack<V> second{};
    for_rows([&](int row) {
      const Pack<V> one = partials.load<V>(row, channel);
      const Pack<V> other = partials.load<V>(t.rows + row, channel);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
        first[v] += one[v];
        second[v] += other[v];
      }
    });
    for_sums(first, second, use);
  }

  const Tiling t;
  const int first_channel;
  const int chunk;
  // Where a launch repeats the tiling for each sample.
  const int sample;
  int channel;
  bool has_work;
};

template <int V>
struct Packs {
  Pack<V> first;
  Pack<V> second;
};

// Which values dropout takes depends only on the seed, the step and the position. So the backward pass makes the same
// choice again, and no mask is stored.
struct DropoutMask {
  using Bits = unsigned long long;

  __device__ __forceinline__ DropoutMask(const Dropout& drop, const Tensor& state)
      : rate(drop.rate),
        key(rate > 0 ? draw(static_cast<Bits>(drop.seed_high) << 32 | drop.seed_low, state.at<StepState>().steps) : 0) {
  }

  // SplitMix64.
  static __device__ __forceinline__ Bits draw(Bits seed, Bits index) {
    Bits z = seed + (index + 1) * 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
  }

  // Drops some, and scales the rest up. One draw serves four values.
  template <int V>
  __device__ __forceinline__ Pack<V> apply(const Tiling& t, int row, int channel, Pack<V> values) const {
    if (rate == 0) return values;
    const auto threshold = static_cast<unsigned>(rate * 65536 + 0.5F);
    Bits bits = 0;
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      bits = v % 4 == 0 ? draw(key, static_cast<Bits>(row) * t.channels + channel + v) : bits >> 16;
      values[v] *= (static_cast<unsigned>(bits) & 0xffffU) < threshold ? 0 : 1 / (1 - rate);
    }
    return values;
  }

  const float rate;
  const Bits key;
};

__device__ __forceinline__ float logistic(float x) { return __fdividef(1, 1 + expf(-fmaxf(x, -80))); }

// With the constants of torch.amp.GradScaler. The state is absent where the loss is not scaled.
__device__ __forceinline__ float loss_scale(const Tensor& state) {
  return state ? ldexpf(65536.0F, -state.at<StepState>().halvings) : 1;
}

}  // namespace gradmark::cuda::kernels
