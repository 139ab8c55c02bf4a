#include "data/photo.h"

#include <turbojpeg.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <numbers>
#include <vector>

#include "base/random.h"

namespace gradmark {
namespace {

constexpr int kQuality = 96;
// Clouds are built at this size, which covers every photo, from 4x4 upwards.
constexpr int kCanvas = 512;

// Values are sixteenths of a grey level, around zero.
using Field = std::vector<int16_t>;

void add_noise(int16_t* row, int count, int amplitude, Random& random) {
  std::array<int8_t, kCanvas> noise;  // NOLINT(*-member-init): filled as far as it is read
  for (int x = 0; x < count; x += 8) {
    const uint64_t bits = random.next();
    std::memcpy(&noise[x], &bits, 8);
  }
  const auto scale = static_cast<int16_t>(amplitude);
  for (int x = 0; x < count; ++x) row[x] = static_cast<int16_t>(row[x] + (static_cast<int16_t>(noise[x] * scale) >> 3));
}

// Doubles the size again and again, adding weaker noise each time. That gives the 1/f spectrum of natural scenes.
// `amplitudes` are in grey levels, one for each size from 4x4 on. Only the part that `rows` of the canvas need is made.
Field clouds(const std::vector<int>& amplitudes, int rows, Random& random) {
  Field coarse(size_t{4} * 4);
  add_noise(coarse.data(), 16, amplitudes[0], random);
  std::array<int16_t, kCanvas / 2 + 1> between{};
  for (int level = 1, side = 8; level < std::ssize(amplitudes); ++level, side *= 2) {
    const int half = side / 2;
    const int coarse_rows = static_cast<int>(coarse.size()) / half;
    const int fine_rows = std::min(side, rows * side / kCanvas + 2);
    Field fine(static_cast<size_t>(side) * fine_rows);
    for (int y = 0; y < fine_rows; ++y) {
      const int16_t* above = &coarse[static_cast<size_t>(std::min(y / 2, coarse_rows - 1)) * half];
      const int16_t* below = &coarse[static_cast<size_t>(std::min((y + 1) / 2, coarse_rows - 1)) * half];
      for (int x = 0; x < half; ++x) between[x] = static_cast<int16_t>((above[x] + below[x]) >> 1);
      between[half] = between[half - 1];
      int16_t* row = &fine[static_cast<size_t>(y) * side];
      for (int64_t x = 0; x < half; ++x) {
        row[2 * x] = between[x];
        row[2 * x + 1] = static_cast<int16_t>((between[x] + between[x + 1]) >> 1);
      }
      add_noise(row, side, amplitudes[level], random);
    }
    coarse = std::move(fine);
  }
  return coarse;
}

// Adds striped ellipses to the luma field and to the two chroma fields, which have half its width and height.
void add_objects(std::array<Field, 3>& fields, Size size, int label, Random& random) {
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
      int16_t* luma = &fields[0][static_cast<size_t>(y) * kCanvas];
      for (int x = begin; x < end; ++x) luma[x] = static_cast<int16_t>(luma[x] + shade + pattern[x]);
      for (int plane = 0; plane < 2 && y % 2 == 0; ++plane) {
        int16_t* chroma = &fields[plane + 1][static_cast<size_t>(y) * kCanvas / 4];
        for (int x = begin / 2; x < end / 2; ++x) chroma[x] = static_cast<int16_t>((chroma[x] >> 1) + tint[plane]);
      }
    }
  }
}

std::string encode(const std::array<Field, 3>& fields, Size size) {
  std::array<std::vector<uint8_t>, 3> planes;
  for (size_t plane = 0; plane < 3; ++plane) {
    planes[plane].resize(fields[plane].size());
    std::ranges::transform(fields[plane], planes[plane].begin(), [](int16_t value) {
      return static_cast<uint8_t>(std::clamp<int16_t>(static_cast<int16_t>((value >> 4) + 128), 0, 255));
    });
  }
  const std::unique_ptr<void, void (*)(void*)> encoder(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  if (!encoder) throw std::bad_alloc();
  tj3Set(encoder.get(), TJPARAM_QUALITY, kQuality);
  tj3Set(encoder.get(), TJPARAM_SUBSAMP, TJSAMP_420);
  const std::array<const uint8_t*, 3> sources{planes[0].data(), planes[1].data(), planes[2].data()};
  const std::array strides{kCanvas, kCanvas / 2, kCanvas / 2};
  unsigned char* bytes = nullptr;
  size_t count = 0;
  const int code =
      tj3CompressFromYUVPlanes8(encoder.get(), sources.data(), size.width, strides.data(), size.height, &bytes, &count);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, tj3Free);
  if (code != 0) throw Error(std::string("cannot encode a JPEG: ") + tj3GetErrorStr(encoder.get()));
  return {reinterpret_cast<const char*>(bytes), count};
}

}  // namespace

Photo make_photo(uint64_t key, int label) {
  Random random{key};
  // Like ImageNet's: 500 on the longer side, mostly 4:3 and 3:2, and a quarter of them upright.
  constexpr std::array kShorterSides{375, 375, 375, 375, 333, 333, 400, 434};
  Size size{500, kShorterSides[random.below(kShorterSides.size())]};
  if (random.below(4) == 0) std::swap(size.width, size.height);

  const int grain = 2 + random.below(14);
  std::array fields{clouds({50, 36, 26, 20, 15, 12, 10, grain}, size.height, random),
                    clouds({14, 10, 7, 5, 4, 3, 3}, size.height, random),
                    clouds({14, 10, 7, 5, 4, 3, 3}, size.height, random)};
  add_objects(fields, size, label, random);
  return {encode(fields, size), size};
}

}  // namespace gradmark
