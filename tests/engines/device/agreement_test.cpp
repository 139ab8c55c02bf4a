#include <gmock/gmock.h>

#include "engines/arithmetic.h"
#include "engines/comparison.h"
#include "engines/every_layer.h"
#include "engines/random_graphs.h"
#include "engines/self_check.h"
#include "support/device.h"

// Both engines on the device against the torch engine on the CPU, on random small graphs of odd shapes.
namespace gradmark {
namespace {

class Agreement : public testing::TestWithParam<Precision> {
 protected:
  void SetUp() override {
    const EngineSettings settings = on_device({.precision = GetParam()});
    if (const auto why = unsupported_reason(engine_info("torch", settings.device), {}, settings))
      GTEST_SKIP() << why->cause;
  }

  static Mode any_mode() { return pick(0, 2) == 0 ? Mode::kInfer : Mode::kTrain; }
  static const char* any_engine() { return pick(0, 1) == 0 ? "torch" : "tuned"; }

  static void assert_on_device(const Graph& graph, Mode mode, const Weights& weights,
                               const char* engine = any_engine()) {
    RC_PRE(GetParam() == Precision::kFp32 || is_well_conditioned(graph, mode, weights));
    EngineSettings settings{.mode = mode, .optimizer = {.learning_rate = 0}};
    // By then the loss scale has come down to where nothing overflows.
    const int steps = GetParam() == Precision::kFp16 && mode == Mode::kTrain ? 16 : 2;
    const auto exact = run("torch", graph, settings, weights, steps);
    settings.precision = GetParam();
    if (engine == std::string("tuned")) settings.methods = *rc::gen::element(Methods::kOurs, Methods::kLibrary);
    const auto got = run(engine, graph, on_device(settings), weights, steps);
    if (GetParam() == Precision::kFp32) {
      RC_ASSERT(mismatches(got, exact) == std::string());
      return;
    }
    // The yardstick is the same precision on the CPU, which has no tf32.
    if (GetParam() == Precision::kTf32) settings.precision = Precision::kFp32;
    RC_ASSERT(mismatches(got, exact, kLowPrecision, run("torch", graph, settings, weights, steps)) == std::string());
  }
};
INSTANTIATE_TEST_SUITE_P(Precisions, Agreement,
                         testing::Values(Precision::kFp32, Precision::kTf32, Precision::kBf16, Precision::kFp16),
                         [](const auto& one) { return std::string(name_of(one.param)); });

TEST_P(Agreement, OnTheSelfTestsNetworks) {
  for (const char* name : {"torch", "tuned"}) {
    for (const Mode mode : {Mode::kTrain, Mode::kInfer}) {
      const EngineSettings settings = on_device({.mode = mode, .precision = GetParam()});
      for (const auto check : {check_convolution, check_network}) {
        const Deviation deviation = check(engine_named(name, settings.device), settings);
        EXPECT_LE(deviation.error, deviation.limit) << deviation.what << ", " << name << " " << name_of(mode);
      }
    }
  }
}

TEST_P(Agreement, OnRandomGraphs) {
  EXPECT_TRUE(rc::check([] {
    const Mode mode = any_mode();
    // Ties matter only to gradients. Without offsets, inference keeps its fused convolutions.
    const bool offsets = GetParam() != Precision::kFp32 && mode == Mode::kTrain;
    const Graph graph = RandomGraph(/*branches=*/!offsets && pick(0, 1) == 0, offsets).graph;
    assert_on_device(graph, mode, offsets ? without_ties(graph, mode) : Weights{varied_weights});
  }));
}

// Channels in eights are read as whole packs, and written straight into a concatenation.
TEST_P(Agreement, OnRandomGraphsOfWholePacks) {
  EXPECT_TRUE(rc::check([] {
    const Mode mode = any_mode();
    const bool offsets = GetParam() != Precision::kFp32 && mode == Mode::kTrain;
    const Graph graph = RandomGraph(/*branches=*/!offsets, offsets, /*channel_unit=*/8).graph;
    assert_on_device(graph, mode, offsets ? without_ties(graph, mode) : Weights{varied_weights}, "tuned");
  }));
}

TEST_P(Agreement, OnEveryLayerByTheTunedEnginesOwnCheck) {
  for (const Mode mode : {Mode::kTrain, Mode::kInfer}) {
    const EngineSettings settings = on_device({.mode = mode, .precision = GetParam()});
    const Deviation deviation =
        check_model(engine_named("tuned", settings.device), settings, classifier_with_every_layer(4, 32));
    EXPECT_LE(deviation.error, deviation.limit) << deviation.what;
  }
}

TEST_P(Agreement, OnRandomTransformers) {
  EXPECT_TRUE(rc::check([] {
    // The CUDA engine compiles no frozen weights.
    const bool is_compiled = pick(0, 2) > 0;
    assert_on_device(random_transformer(/*may_freeze=*/!is_compiled), any_mode(), Weights{varied_weights},
                     is_compiled ? "tuned" : any_engine());
  }));
}

TEST_P(Agreement, OnRandomLlamas) {
  EXPECT_TRUE(rc::check([] { assert_on_device(random_llama(), any_mode(), Weights{varied_weights}, "tuned"); }));
}

}  // namespace
}  // namespace gradmark
