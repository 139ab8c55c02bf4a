#include "data/image/photo.h"

#include <turbojpeg.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <numbers>
#include <utility>

#include "base/math/random.h"
#include "data/image/clouds.h"

namespace gradmark {
namespace {

constexpr int kQuality = 96;

// Adds striped ellipses to the luma field and to the two chroma fields, which have half its width and height.
void add_objects(const std::array<Field, 3>& fields, Size size, int label, Random& random) {
  // Successive classes are a golden angle apart in hue, so that any few of them are far apart.
  const double hue = 2 * std::numbers::pi * std::numbers::phi * label;
  const std::array tint{static_cast<int16_t>(16 * 36 * std::cos(hue)), static_cast<int16_t>(16 * 36 * std::sin(hue))};
  Random of_class{static_cast<uint64_t>(label)};
  const int period = 16 + of_class.below(48);
  const int slant = of_class.below(5) - 2;
  std::array<int16_t, kCanvas + 64> stripes{};
  for (int x = 0; x < std::ssize(stripes); ++x)
    stripes[x] = static_cast<int16_t>(x % period < period / 2 ? 16 * 14 : -16 * 14);

  for (int objects = 3 + random.below(3); objects > 0; --objects) {
    const double centre_x = random.uniform(0.15, 0.85) * size.width;
    const double centre_y = random.uniform(0.15, 0.85) * size.height;
    const double radius_x = random.uniform(0.15, 0.3) * size.width;
    const double radius_y = random.uniform(0.15, 0.3) * size.height;
    const auto shade = static_cast<int16_t>(16 * random.uniform(-30, 30));
    for (int y = 0; y < size.height; ++y) {
      const double height = (y - centre_y) / radius_y;
      if (std::abs(height) >= 1) continue;
      const double reach = radius_x * std::sqrt(1 - height * height);
      const int begin = std::max(0, static_cast<int>(centre_x - reach));
      const int end = std::min(size.width, static_cast<int>(centre_x + reach));
      const int16_t* pattern = &stripes[(slant * y % period + period) % period];
      int16_t* luma = fields[0].row(y, kCanvas);
      for (int x = begin; x < end; ++x) luma[x] = static_cast<int16_t>(luma[x] + shade + pattern[x]);
      for (int plane = 0; plane < 2 && y % 2 == 0; ++plane) {
        int16_t* chroma = fields[plane + 1].row(y / 2, kCanvas / 2);
        for (int x = begin / 2; x < end / 2; ++x) chroma[x] = static_cast<int16_t>((chroma[x] >> 1) + tint[plane]);
      }
    }
  }
}

std::string encode(const std::array<Field, 3>& fields, Size size) {
  // For the three planes, and for the largest that a JPEG can be.
  const size_t room = tj3JPEGBufSize(size.width, size.height, TJSAMP_420);
  const auto buffer = hwy::AllocateAligned<uint8_t>(fields[0].size + fields[1].size + fields[2].size + room);
  uint8_t* bytes = buffer.get();
  std::array<const uint8_t*, 3> sources{};
  for (size_t plane = 0; plane < 3; ++plane) {
    to_grey_levels(fields[plane], bytes);
    sources[plane] = bytes;
    bytes += fields[plane].size;
  }
  const std::unique_ptr<void, void (*)(void*)> encoder(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  if (!encoder) throw std::bad_alloc();
  tj3Set(encoder.get(), TJPARAM_QUALITY, kQuality);
  tj3Set(encoder.get(), TJPARAM_SUBSAMP, TJSAMP_420);
  tj3Set(encoder.get(), TJPARAM_NOREALLOC, 1);
  const std::array strides{kCanvas, kCanvas / 2, kCanvas / 2};
  size_t count = room;
  const int code =
      tj3CompressFromYUVPlanes8(encoder.get(), sources.data(), size.width, strides.data(), size.height, &bytes, &count);
  if (code != 0) throw Error(std::string("cannot encode a JPEG: ") + tj3GetErrorStr(encoder.get()));
  return {reinterpret_cast<const char*>(bytes), count};
}

Photo draw_photo(Random& random, int label, int64_t most_bytes) {
  // Like ImageNet's: 500 on the longer side, mostly 4:3 and 3:2, and a quarter of them upright.
  constexpr std::array kShorterSides{375, 375, 375, 375, 333, 333, 400, 434};
  Size size{500, kShorterSides[random.below(kShorterSides.size())]};
  if (random.below(4) == 0) std::swap(size.width, size.height);

  const int grain = 2 + random.below(14);
  const std::array fields{clouds({50, 36, 26, 20, 15, 12, 10, grain}, size.height, random),
                          clouds({14, 10, 7, 5, 4, 3, 3}, size.height, random),
                          clouds({14, 10, 7, 5, 4, 3, 3}, size.height, random)};
  add_objects(fields, size, label, random);
  for (;; size = {size.width * 7 / 8, size.height * 7 / 8}) {
    std::string jpeg = encode(fields, size);
    if (std::ssize(jpeg) <= most_bytes) return {std::move(jpeg), size};
  }
}

}  // namespace

Photo make_photo(uint64_t key, int label) {
  Random random{key};
  return draw_photo(random, label, INT64_MAX);
}

Photo make_photo(uint64_t key, int label, int64_t bytes) {
  Random random{key};
  Photo photo = draw_photo(random, label, bytes);
  size_t at = photo.jpeg.size();
  photo.jpeg.resize(bytes + sizeof(uint64_t));
  for (; std::cmp_less(at, bytes); at += sizeof(uint64_t)) {
    const uint64_t noise = random.next();
    std::memcpy(&photo.jpeg[at], &noise, sizeof noise);
  }
  photo.jpeg.resize(bytes);
  return photo;
}

}  // namespace gradmark
