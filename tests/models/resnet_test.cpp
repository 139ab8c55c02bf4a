#include "graph/counts.h"
#include "graph/memory.h"
#include "models/catalog.h"
#include "support/scratch.h"

namespace gradmark {
namespace {

Graph build(const char* name, int batch = 1) { return find_model(name).build(batch, 224); }

// From torchvision's table of weights.
TEST(Resnet, HasTorchvisionsParameterCounts) {
  EXPECT_EQ(parameter_count(build("resnet18")), 11'689'512);
  EXPECT_EQ(parameter_count(build("resnet34")), 21'797'672);
  EXPECT_EQ(parameter_count(build("resnet50")), 25'557'032);
  EXPECT_EQ(parameter_count(build("resnet101")), 44'549'160);
  EXPECT_EQ(parameter_count(build("resnet152")), 60'192'808);
  EXPECT_EQ(parameter_count(build("resnet152-v1")), 60'192'808);
}

TEST(Resnet, CountsFlopsForEachSample) {
  EXPECT_NEAR(flop_count(build("resnet50"), Mode::kInfer), 8.178e9, 1e6);
  EXPECT_NEAR(flop_count(build("resnet50-v1"), Mode::kInfer), 7.716e9, 1e6);
  // Three passes, less the first convolution's input gradient.
  EXPECT_NEAR(flop_count(build("resnet50", 4), Mode::kTrain) / 4, 3 * 8.178e9 - 0.236e9, 3e6);
}

TEST(Resnet, NeedsMemoryByOptimizerAndPrecision) {
  const auto count = [](Precision precision, OptimizerKind kind) {
    return memory_count(build("resnet50"), Mode::kTrain, precision, {kind});
  };
  const MemoryCount sgd = count(Precision::kFp32, OptimizerKind::kSgd);
  const MemoryCount adam = count(Precision::kBf16, OptimizerKind::kAdam);
  EXPECT_EQ(adam.state - sgd.state, 2 * 4 * 25'557'032.0);
  // The loss stays in fp32.
  EXPECT_NEAR(sgd.activations / adam.activations, 2, 0.001);
}

TEST(Builder, TiesWeightsThatShareAName) {
  Graph graph;
  const Builder b(graph);
  const Builder layer = b.scope("layer");
  b.minimize_dot(layer.linear(layer.linear(b.scope("x").learned({1, 3}), 3), 3));
  EXPECT_EQ(parameter_count(graph), 3 + 9 + 3);
  EXPECT_THAT(error_of<Error>([&] { layer.linear({0, {1, 3}}, 4); }), HasSubstr("layer.weight is tied"));
}

}  // namespace
}  // namespace gradmark
