#include "weights/quantization.h"

#include <gmock/gmock.h>

#include "graph/builder.h"

namespace gradmark {
namespace {

TEST(Quantization, ClipsARareOutlierAndNothingOfAnEvenSpread) {
  std::vector<float> counts(2048, 1000);
  EXPECT_FLOAT_EQ(best_range(counts, 4), 4);
  // A thousand million values below 1, and one at 8.
  counts.assign(2048, 0);
  std::fill_n(counts.begin(), 256, 4e6F);
  counts.back() = 1;
  EXPECT_FLOAT_EQ(best_range(counts, 8), 1);
}

TEST(Quantization, GivesEachChannelItsOwnScale) {
  Graph graph;
  const Builder b(graph);
  b.minimize_dot(b.conv(b.learned({1, 2, 1, 1}), {.channels = 3}));
  const Weights weights{[](const Parameter&) { return std::vector<float>{1.27F, -0.25F, -0.127F, -0.127F, 0, 0}; }};
  const QuantizedWeights quantized = quantize_weights(graph, weights, {.head = 1}, 2);
  EXPECT_THAT(quantized.weights, testing::ElementsAre(127, -25, -127, -127, 0, 0));
  EXPECT_FLOAT_EQ(quantized.scales[0], 0.02F);
  EXPECT_FLOAT_EQ(quantized.scales[1], 0.002F);
  const std::vector<float> paired = quantize_weights(graph, weights, {.head = 1}, 2, /*limits_pairs=*/true).weights;
  EXPECT_THAT(paired, testing::Pointwise(testing::FloatNear(0.5), {127.0, -25.0, -63.5, -63.5, 0.0, 0.0}));
}

}  // namespace
}  // namespace gradmark
