#include "common.cuh"

namespace gradmark::cuda::kernels {

// Partial sums to statistics [4, C]. The sums were taken around the first row of `pivots`, or else around zero.
template <int V>
__device__ __forceinline__ void batch_norm_finalize(Tiling t, BatchNorm norm, Tensor partials, Tensor pivots,
                                                    Tensor gain, Tensor bias, Tensor statistics) {
  Share<V>(t).for_totals(partials, [&](int c, float sum, float squares) {
    const float offset = sum / static_cast<float>(norm.count);
    const float spread = squares / static_cast<float>(norm.count) - offset * offset;
    const float variance = spread < 0 ? 0 : spread;
    const float mean = pivots.get(0, c) + offset;
    const float scale = gain.get(0, c) / sqrtf(variance + norm.epsilon);
    statistics.set(kMean, c, mean);
    statistics.set(kVariance, c, variance);
    statistics.set(kScale, c, scale);
    statistics.set(kShift, c, bias.get(0, c) - mean * scale);
  });
}

}  // namespace gradmark::cuda::kernels
