#include "common.cuh"

namespace gradmark::cuda::kernels {

// Softmax, the loss and its gradient at once, from logits [N, classes] and int64 labels. The tiling is one sample's,
// with a row for each class. The gradient is multiplied by the factor and the loss scale.
// Reads the logits twice, and writes the gradient.
template <int V>
__device__ __forceinline__ void cross_entropy(Tiling t, float factor, Tensor state, Tensor logits, Tensor labels,
                                              Tensor losses, Tensor gradient) {
  __shared__ float greatests[kMostThreads];
  __shared__ float sums[kMostThreads];
  const Share<V> share(t);
  float greatest = -3.4e38F;
  float total = 0;
  share.for_rows([&](int c) { greatest = fmaxf(greatest, logits.get(share.sample, c)); });
  greatests[threadIdx.x] = greatest;
  __syncthreads();
  for (int i = 0; i < t.block_rows; ++i) greatest = fmaxf(greatest, greatests[i]);
  share.for_rows([&](int c) { total += expf(logits.get(share.sample, c) - greatest); });
  sums[threadIdx.x] = total;
  __syncthreads();
  total = 0;
  for (int i = 0; i < t.block_rows; ++i) total += sums[i];

  const long long label = labels.at<long long>(share.sample);
  const float scale = factor * loss_scale(state);
  share.for_rows([&](int c) {
    const float probability = expf(logits.get(share.sample, c) - greatest) / total;
    gradient.set(share.sample, c, (probability - (c == label ? 1 : 0)) * scale);
  });
  if (threadIdx.x != 0) return;
  const bool is_class = label >= 0 && label < t.rows;
  losses.set(share.sample, 0,
             is_class ? logf(total) + (greatest - logits.get(share.sample, static_cast<int>(label)))
                      : __uint_as_float(0x7fffffffU));
}

}  // namespace gradmark::cuda::kernels
