#include <gmock/gmock.h>
#include <malloc.h>
#include <rapidcheck.h>

#include <cmath>
#include <numeric>

#include "engines/comparison.h"
#include "engines/random_graphs.h"

// The tuned engine against the torch engine, on random small graphs of odd shapes.
namespace gradmark {
namespace {

EngineSettings any_settings() {
  return {.mode = pick(0, 2) == 0 ? Mode::kInfer : Mode::kTrain,
          .threads = *rc::gen::element(1, 2, 3, 3, 16),
          .optimizer = {.learning_rate = 0},
          .methods = *rc::gen::element(Methods::kOurs, Methods::kOurs, Methods::kByRule, Methods::kLibrary)};
}

// Returns what torch gave.
auto assert_agreement(const Graph& graph, EngineSettings settings) {
  const auto tuned = run("tuned", graph, settings);
  settings.threads = 1;
  auto torch = run("torch", graph, settings);
  RC_ASSERT(mismatches(tuned, torch) == std::string());
  return torch;
}

TEST(Comparison, FindsAWrongBiasBesideLargeWeights) {
  const std::vector<Seen> exact{{Seen::Kind::kGradient, "weight", std::vector<float>(1'000'000, 1)},
                                {Seen::Kind::kGradient, "bias", {0.05F, 0.05F}},
                                {Seen::Kind::kGradient, "bias before a norm", {1e-7F}}};
  std::vector<Seen> got = exact;
  got[2].values = {-1e-7F};
  EXPECT_EQ(mismatches(got, exact), "");
  for (const float wrong : {0.0F, -0.05F, NAN}) {
    got[1].values[1] = wrong;
    EXPECT_THAT(mismatches(got, exact), testing::StartsWith("bias is off"));
    EXPECT_THAT(mismatches(got, exact, kLowPrecision, exact), testing::StartsWith("bias is off"));
  }
}

TEST(Engines, AgreeOnRandomTransformers) {
  EXPECT_TRUE(rc::check([] { assert_agreement(random_transformer(), any_settings()); }));
}

TEST(Engines, AgreeOnRandomLlamas) {
  EXPECT_TRUE(rc::check([] { assert_agreement(random_llama(), any_settings()); }));
}

// Large enough for every way of dividing the work.
TEST(Engines, AgreeOnAWideBlockWithAnyNumberOfThreads) {
  Graph graph;
  const Builder b(graph);
  const Value x = b.relu(b.scope("0").conv(b.learned({3, 20, 26, 27}), {.channels = 40, .bias = true}));
  const Value y = b.scope("1").batch_norm(b.scope("1c").conv(x, {.channels = 264, .stride = 2}));
  const Value z = b.scope("2").conv(b.relu(y), {.channels = 136, .kernel = 3});
  b.minimize_dot(b.scope("4").conv(b.scope("3").conv(z, {.channels = 72, .kernel = 3, .stride = 2}), {.channels = 24}));
  const auto torch = run("torch", graph, {.optimizer = {.learning_rate = 0}});
  for (const int threads : {1, 3, 16}) {
    const auto tuned = run("tuned", graph, {.threads = threads, .optimizer = {.learning_rate = 0}});
    EXPECT_EQ(mismatches(tuned, torch), "") << threads;
  }
}

TEST(Engines, AgreeOnRandomGraphsInFp32) {
  EXPECT_TRUE(rc::check([] {
    const Graph graph = RandomGraph(/*branches=*/pick(0, 1) == 0).graph;
    const EngineSettings settings = any_settings();
    const auto torch = assert_agreement(graph, settings);
    if (settings.mode == Mode::kInfer)
      RC_ASSERT(mismatches(run("onnxruntime", graph, settings), torch) == std::string());
  }));
}

TEST(Engines, DropOutAtTheRateAndPassTheGradientThroughTheSameMask) {
  Graph graph;
  const Builder b(graph);
  b.minimize_dot(b.dropout(b.learned({7, 33, 9, 9}), 0.25F));
  const std::vector<float> ones(element_count(graph.nodes[0].shape), 1);
  for (const char* name : {"tuned", "torch"}) {
    const auto workload = engine_named(name)
                              .load({.threads = 3, .optimizer = {.learning_rate = 0}},
                                    {[&](const Parameter&) { return std::vector(ones); }})
                              ->workload(graph);
    workload->step({std::as_bytes(std::span(ones))});
    const std::vector<float> first(workload->output().begin(), workload->output().end());
    const auto size = static_cast<double>(first.size());
    EXPECT_NEAR(static_cast<double>(std::ranges::count(first, 0)) / size, 0.25, 0.015) << name;
    EXPECT_FLOAT_EQ(std::ranges::max(first), 4.0F / 3);
    EXPECT_EQ(workload->gradient(0), first);
    workload->step({std::as_bytes(std::span(ones))});
    EXPECT_NEAR(std::inner_product(first.begin(), first.end(), workload->output().begin(), 0.0) / size, 1, 0.03)
        << name;
  }
}

// New memory holds huge numbers, so that a read of what was never written shows every time.
class EnginesInBf16 : public testing::Test {
 protected:
  void SetUp() override {
    if (unsupported_reason(engine_info("tuned", Device()), {}, {.precision = Precision::kBf16}))
      GTEST_SKIP() << "no bf16 in this instruction set";
    mallopt(M_PERTURB, 0x80);
  }
  void TearDown() override { mallopt(M_PERTURB, 0); }
};

// The yardstick is how far torch's own bf16 is from fp32.
TEST_F(EnginesInBf16, AgreeOnRandomGraphs) {
  EXPECT_TRUE(rc::check([] {
    const bool offsets = pick(0, 1) == 0;
    const Graph graph = RandomGraph(/*branches=*/false, offsets).graph;
    EngineSettings settings{.mode = pick(0, 2) == 0 ? Mode::kInfer : Mode::kTrain,
                            .threads = pick(1, 3),
                            .optimizer = {.learning_rate = 0}};
    const Weights weights = offsets ? without_ties(graph, settings.mode) : Weights{varied_weights};
    const bool with_gradients = offsets || !has_ties(graph);
    RC_PRE(is_well_conditioned(graph, settings.mode, weights, with_gradients));
    const auto exact = run("torch", graph, settings, weights);
    settings.precision = Precision::kBf16;
    const auto tuned = run("tuned", graph, settings, weights);
    const auto torch = run("torch", graph, settings, weights);
    if (with_gradients) {
      RC_ASSERT(mismatches(tuned, exact, kLowPrecision, torch) == std::string());
    } else {
      // With no offset between them, a batch norm and its ReLU are fused. Ties leave the forward pass as it is.
      RC_ASSERT(mismatches(forward_of(tuned), forward_of(exact), kLowPrecision, forward_of(torch)) == std::string());
    }
  }));
}

TEST_F(EnginesInBf16, StrideOverANarrowInput) {
  const EngineSettings settings{.precision = Precision::kBf16, .optimizer = {.learning_rate = 0}};
  for (const int stride : {2, 3, 4}) {
    for (int width = 1; width <= stride + 1; ++width) {
      Graph graph;
      const Builder b(graph);
      const Value x = b.scope("1").conv(b.learned({2, 19, 7, width}), {.channels = 19});
      b.minimize_dot(b.scope("2").conv(x, {.channels = 11, .kernel = 3, .stride = stride}));
      const auto exact = run("torch", graph, {.optimizer = settings.optimizer});
      for (const char* name : {"tuned", "torch"})
        EXPECT_EQ(mismatches(run(name, graph, settings), exact, {.values = 0.02, .gradients = 0.05}), "")
            << name << ", stride " << stride << ", width " << width;
    }
  }
}

}  // namespace
}  // namespace gradmark
