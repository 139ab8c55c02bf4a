#include "common.cuh"

namespace gradmark::cuda::kernels {

// Partial sums to the gradients of the bias and the gain, and to coefficients [2, C] such that
// dx = g * scale + x * coefficients[0] + coefficients[1]. Without statistics it gives only a bias's gradient.
// The running statistics are updated here, since the forward pass's kernels are run many times over to time them.
template <int V>
__device__ __forceinline__ void batch_norm_backward_finalize(Tiling t, BatchNorm norm, Tensor partials,
                                                             Tensor bias_gradient, Tensor statistics,
                                                             Tensor gain_gradient, Tensor coefficients,
                                                             Tensor running_mean, Tensor running_variance) {
  Share<V>(t).for_totals(partials, [&](int c, float sum, float products) {
    bias_gradient.set(0, c, sum);
    if (!statistics) return;
    const float count = static_cast<float>(norm.count);
    const float mean = statistics.get(kMean, c);
    const float variance = statistics.get(kVariance, c);
    const float scale = statistics.get(kScale, c);
    const float slope = -scale * products / (variance + norm.epsilon) / count;
    gain_gradient.set(0, c, products / sqrtf(variance + norm.epsilon));
    coefficients.set(0, c, slope);
    coefficients.set(1, c, -scale * sum / count - slope * mean);

    const float keep = 1 - norm.momentum;
    running_mean.set(0, c, keep * running_mean.get(0, c) + norm.momentum * mean);
    running_variance.set(0, c, keep * running_variance.get(0, c) + norm.momentum * variance * count / (count - 1));
  });
}

}  // namespace gradmark::cuda::kernels
