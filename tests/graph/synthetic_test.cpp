#include "graph/synthetic.h"

#include "models/catalog.h"
#include "support/scratch.h"

namespace gradmark {
namespace {

std::span<const int64_t> as_indices(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const int64_t*>(bytes.data()), bytes.size() / sizeof(int64_t)};
}

TEST(Synthetic, SentencesHaveAbout25TokensAndOnlyThoseCount) {
  const Model& model = find_model("gnmt");
  const Graph graph = model.build(model.usual_size(Mode::kTrain, 200));
  SyntheticInputs inputs(graph, Random{0});
  double total = 0;
  for (int step = 0; step < 5; ++step) {
    int64_t words = 0;
    for (const auto array : inputs.next())
      words += std::ranges::count_if(as_indices(array), [](int64_t token) { return token != 0; });
    EXPECT_EQ(inputs.units(), words);
    total += static_cast<double>(words);
  }
  EXPECT_NEAR(total / 5 / 2 / 200, 25.5, 0.3);
  EXPECT_EQ(graph.units, 2 * 200 * 25.5);
}

TEST(Synthetic, LabelsChangeAndStayInRange) {
  SyntheticInputs inputs(find_model("mnist-mlp").build(500, 28), Random{0});
  const auto first = as_indices(inputs.next()[1]);
  EXPECT_FALSE(std::ranges::equal(first, as_indices(inputs.next()[1])));
  EXPECT_EQ(std::ranges::min(first), 0);
  EXPECT_EQ(std::ranges::max(first), 9);
}

}  // namespace
}  // namespace gradmark
