#include "common.cuh"

namespace gradmark::cuda::kernels {

// dx [pixels, C] = g * scale + x * coefficients[0] + coefficients[1], where g is dy under the mask, if there is one.
// Reads dy and x, and writes dx.
template <int V>
__device__ __forceinline__ void batch_norm_backward(Tiling t, Tensor dy, Tensor mask, Tensor x, Tensor statistics,
                                                    Tensor coefficients, Tensor dx) {
  struct Loaded {
    Pack<V> dy, x;
    unsigned bits;
  };
  const Share<V> share(t);
  const int c = share.channel;
  const Pack<V> scale = statistics.load<V>(kScale, c);
  const Pack<V> slope = coefficients.load<V>(0, c);
  const Pack<V> offset = coefficients.load<V>(1, c);
  share.template for_rows<2>(
      [&](int row) {
        return Loaded{dy.load<V>(row, c), x.load<V>(row, c), mask ? mask.at<unsigned char>(row, c / V) : ~0U};
      },
      [&](int row, const Loaded& in) {
        Pack<V> out;
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
          out[v] = ((in.bits >> v & 1U) == 0 ? 0 : in.dy[v]) * scale[v] + (in.x[v] * slope[v] + offset[v]);
        }
        dx.store(row, c, out);
      });
}

}  // namespace gradmark::cuda::kernels
