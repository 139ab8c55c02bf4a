#include "engines/tuned/kernels/winograd.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"

namespace gradmark::kernels {
namespace {

// Zero in the last block's spare channels, as the engine keeps it.
struct Blocked {
  int64_t images, channels, height, width;
  int block;
  std::vector<float> values = std::vector<float>(images * round_up(channels, block) * height * width);

  float& at(int64_t n, int64_t c, int64_t y, int64_t x) {
    return values[(((n * divide_up(channels, block) + c / block) * height + y) * width + x) * block + c % block];
  }

  template <class Visit>
  void for_each(const Visit& visit) {
    for (int64_t i = 0; i < images * channels * height * width; ++i) {
      const int64_t plane = i / (height * width);
      const std::array place{plane / channels, plane % channels, i / width % height, i % width};
      visit(at(place[0], place[1], place[2], place[3]), place);
    }
  }
};

void check_against_direct_sums(const WinogradShape& s, Random& random) {
  const auto draw = [&](float& value, auto&&...) { value = static_cast<float>(random.uniform(-1, 1)); };
  Blocked x{s.images, s.in_channels, s.height, s.width, s.block};
  Blocked residual{s.images, s.out_channels, s.out_height(), s.out_width(), s.block};
  Blocked bias{1, s.out_channels, 1, 1, s.block};
  Blocked y = residual;
  for (Blocked* tensor : {&x, &residual, &bias}) tensor->for_each(draw);
  std::vector<float> weights(s.out_channels * s.in_channels * 9);
  std::ranges::for_each(weights, draw);

  std::vector<float> transformed(s.transformed_weights_size());
  transform_weights(s, weights, transformed.data());
  std::vector<float> scratch(s.scratch_size(s.tiles()), NAN);
  const Winograd work{s,    x.values.data(), transformed.data(), bias.values.data(), residual.values.data(),
                      true, y.values.data()};
  winograd(work, {0, s.tiles() / 2}, {0, s.panels()}, scratch.data());
  for (int64_t panel = 0; panel < s.panels(); ++panel)
    winograd(work, {s.tiles() / 2, s.tiles()}, {panel, panel + 1}, scratch.data());

  double worst = 0;
  y.for_each([&](float& got, const std::array<int64_t, 4>& place) {
    const auto [n, out, row, column] = place;
    double sum = bias.values[out] + residual.at(n, out, row, column);
    for (int64_t tap = 0; tap < s.in_channels * 9; ++tap) {
      const int64_t i = row - s.padding + tap / 3 % 3;
      const int64_t j = column - s.padding + tap % 3;
      if (i >= 0 && j >= 0 && i < s.height && j < s.width)
        sum += x.at(n, tap / 9, i, j) * weights[out * s.in_channels * 9 + tap];
    }
    worst = std::max(std::abs(std::exchange(got, 0) - std::max(0.0, sum)), worst);
  });
  EXPECT_LT(worst, 2e-4);
  EXPECT_EQ(std::ranges::count(y.values, 0.0F), y.values.size()) << "a spare channel is not zero";
}

TEST(Winograd, EqualsTheDirectSumsAtEveryVectorWidth) {
  Random random{0};
  for (const int bits : {128, 256, 512}) {
    limit_vector_width(bits);
    for (int round = 0; round < 8; ++round) {
      check_against_direct_sums({.images = 1 + random.below(2),
                                 .in_channels = 1 + random.below(40),
                                 .out_channels = 1 + random.below(80),
                                 .height = 3 + random.below(12),
                                 .width = 3 + random.below(12),
                                 .padding = random.below(3),
                                 .block = std::max(8, lanes())},
                                random);
    }
  }
}

}  // namespace
}  // namespace gradmark::kernels
