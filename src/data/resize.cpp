#include "data/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "base/imagenet.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/resize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradmark::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// An output position lies between source positions `first` and `first + 1`, `weight` 256ths of the way along.
struct Tap {
  int first;
  uint16_t weight;
};

Tap tap_at(int position, int from, int to) {
  const double centre = std::clamp((position + 0.5) * from / to - 0.5, 0.0, from - 1.0);
  const auto fixed = static_cast<int64_t>(std::lround(centre * 256));
  return {static_cast<int>(fixed >> 8), static_cast<uint16_t>(fixed & 255)};
}

// out = a + (b - a) * weight / 256. `weights` gives a vector of them for each position.
template <class Weights>
HWY_INLINE void blend(const uint8_t* a, const uint8_t* b, int64_t count, Weights weights, uint8_t* out) {
  const hn::ScalableTag<uint16_t> wide;
  const hn::Rebind<uint8_t, decltype(wide)> narrow;
  const auto lanes = static_cast<int64_t>(hn::Lanes(wide));
  const auto mix = [&](auto from, auto to, int64_t i) HWY_ATTR {
    const auto start = hn::PromoteTo(wide, from);
    // The difference may wrap round; the sum is back in range.
    const auto sum = hn::MulAdd(hn::Sub(hn::PromoteTo(wide, to), start), weights(i),
                                hn::Add(hn::ShiftLeft<8>(start), hn::Set(wide, 128)));
    return hn::TruncateTo(narrow, hn::ShiftRight<8>(sum));
  };
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(mix(hn::LoadU(narrow, a + i), hn::LoadU(narrow, b + i), i), narrow, out + i);
  if (const size_t rest = count - i; rest > 0) {
    hn::StoreN(mix(hn::LoadN(narrow, a + i, rest), hn::LoadN(narrow, b + i, rest), i), narrow, out + i, rest);
  }
}

void resize_bilinear(const Pixels& source, int side, bool flip, uint8_t* rgb) {
  const hn::ScalableTag<uint16_t> wide;
  const int64_t row_bytes = 3L * side;
  std::vector<int> columns(side);
  std::vector<uint16_t> weights(row_bytes + hn::Lanes(wide));
  for (int x = 0; x < side; ++x) {
    const Tap tap = tap_at(flip ? side - 1 - x : x, source.size.width, side);
    columns[x] = 4 * tap.first;
    std::fill_n(&weights[3L * x], 3, tap.weight);
  }
  // One pixel longer than the source's rows: the last column's right neighbour is read, with a weight of zero.
  std::vector<uint8_t> row(4L * (source.size.width + 1));
  std::vector<uint8_t> left(row_bytes + 1);
  std::vector<uint8_t> right(row_bytes + 1);
  for (int y = 0; y < side; ++y) {
    const Tap tap = tap_at(y, source.size.height, side);
    const uint8_t* above = source.data + tap.first * source.stride;
    const uint8_t* below = tap.weight == 0 ? above : above + source.stride;
    blend(
        above, below, 4L * source.size.width, [&](int64_t) HWY_ATTR { return hn::Set(wide, tap.weight); }, row.data());

    // Each copy's fourth byte is overwritten by the next pixel.
    const uint8_t* HWY_RESTRICT from = row.data();
    const int* HWY_RESTRICT offsets = columns.data();
    uint8_t* HWY_RESTRICT lefts = left.data();
    uint8_t* HWY_RESTRICT rights = right.data();
    for (int64_t x = 0; x < side; ++x) {
      const uint8_t* pair = from + offsets[x];
      std::memcpy(lefts + 3 * x, pair, 4);
      std::memcpy(rights + 3 * x, pair + 4, 4);
    }
    const uint16_t* shares = weights.data();
    blend(
        lefts, rights, row_bytes, [&](int64_t i) HWY_ATTR { return hn::LoadU(wide, shares + i); }, rgb + y * row_bytes);
  }
}

void normalize_pixels(const uint8_t* HWY_RESTRICT rgb, int64_t count, float* HWY_RESTRICT out) {
  // A whole number of pixels and of vectors, so that the compiler vectorises the inner loop for this target.
  constexpr int64_t kPeriod = 192;
  std::array<float, kPeriod> scale{};
  std::array<float, kPeriod> shift{};
  for (int64_t i = 0; i < kPeriod; ++i) {
    scale[i] = 1 / kImagenetDeviation[i % 3];
    shift[i] = -kImagenetMean[i % 3] * scale[i];
  }
  for (int64_t start = 0; start < 3 * count; start += kPeriod) {
    const int64_t length = std::min(kPeriod, 3 * count - start);
    for (int64_t i = 0; i < length; ++i) out[start + i] = static_cast<float>(rgb[start + i]) * scale[i] + shift[i];
  }
}

}  // namespace gradmark::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradmark {

HWY_EXPORT(resize_bilinear);
HWY_EXPORT(normalize_pixels);

void resize_bilinear(const Pixels& source, int side, bool flip, uint8_t* rgb) {
  HWY_DYNAMIC_DISPATCH(resize_bilinear)(source, side, flip, rgb);
}

void normalize_pixels(const uint8_t* rgb, int64_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(normalize_pixels)(rgb, count, out);
}

}  // namespace gradmark
#endif
