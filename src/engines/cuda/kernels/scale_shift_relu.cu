#include "common.cuh"

namespace gradmark::cuda::kernels {

// y [pixels, C] = relu(x * scale + shift + residual), with every part but x optional: a batch norm or a bias, an add
// and a ReLU. `mask` [pixels, C / V] gets a bit for each value that a gradient will pass. y may be x.
// Reads x and the residual, and writes y.
template <int V>
__device__ __forceinline__ void scale_shift_relu(Tiling t, Rectifier relu, Tensor x, Tensor scales, Tensor shifts,
                                                 Tensor residual, Tensor y, Tensor mask) {
  const Share<V> share(t);
  const Pack<V> scale = scales.load<V>(0, share.channel, 1);
  const Pack<V> shift = shifts.load<V>(0, share.channel);
  share.template for_rows<2>(
      [&](int row) { return Packs<V>{x.load<V>(row, share.channel), residual.load<V>(row, share.channel)}; },
      [&](int row, const Packs<V>& in) {
        Pack<V> out;
        unsigned bits = 0;
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
          float value = in.first[v] * scale[v] + shift[v];
          if (residual) value += in.second[v];
          const bool is_capped = relu.ceiling > 0 && value >= relu.ceiling;
          if (value > 0 && !is_capped) bits |= 1U << v;
          // NaN must pass, or a run that diverges would not show.
          out[v] = relu.rectifies != 0 && value < 0 ? 0 : is_capped ? relu.ceiling : value;
        }
        y.store(row, share.channel, out);
        if (mask) mask.at<unsigned char>(row, share.channel / V) = static_cast<unsigned char>(bits);
      });
}

}  // namespace gradmark::cuda::kernels
