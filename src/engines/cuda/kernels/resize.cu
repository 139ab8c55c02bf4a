#include "common.cuh"

namespace gradmark::cuda::kernels {

// Decoded crops to a batch [N * side * side, 3] of bytes, with half-pixel centres and no antialiasing. The arithmetic
// is that of the CPU's resize_bilinear(), bit for bit. `sources` has a Source for each sample, and the tiling is one
// sample's. Reads the crops and writes the batch.
template <int V>
__device__ __forceinline__ void resize(Tiling t, int side, Tensor sources, Tensor crops, Tensor batch) {
  const Share<V> share(t);
  const Source source = sources.at<Source>(0, share.sample);
  const unsigned char* pixels = &crops.at<unsigned char>(source.start);
  // In 256ths of a pixel.
  const auto centre = [&](int position, int size) {
    const long long twice = (2LL * position + 1) * size - side;
    return twice < 0 ? 0 : min(static_cast<int>((twice * 256 + side) / (2 * side)), (size - 1) * 256);
  };
  const auto blend = [](int a, int b, int weight) { return (a * (256 - weight) + b * weight + 128) >> 8; };
  share.for_rows([&](int pixel) {
    const int x = centre(source.flips != 0 ? side - 1 - pixel % side : pixel % side, source.width);
    const int y = centre(pixel / side, source.height);
    const unsigned char* left = pixels + 3 * ((y >> 8) * source.width + (x >> 8));
    const unsigned char* right = left + ((x & 255) != 0 ? 3 : 0);
    const int below = (y & 255) != 0 ? 3 * source.width : 0;
    GRADMARK_UNROLL for (int c = 0; c < 3; ++c) {
      const int value =
          blend(blend(left[c], left[below + c], y & 255), blend(right[c], right[below + c], y & 255), x & 255);
      batch.at<unsigned char>(share.sample * t.rows + pixel, c) = static_cast<unsigned char>(value);
    }
  });
}

}  // namespace gradmark::cuda::kernels
