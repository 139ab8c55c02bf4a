#include <gmock/gmock.h>

#include "engines/comparison.h"
#include "engines/every_layer.h"
#include "engines/self_check.h"
#include "support/device.h"

// What random graphs leave out of the CUDA engine's transformers: fp8, dropout, and wide rows.
namespace gradmark {
namespace {

TEST(Transformers, PassTheTunedEnginesOwnCheckInEachPrecision) {
  for (const Precision precision : {Precision::kBf16, Precision::kFp16, Precision::kFp8}) {
    for (const Mode mode : {Mode::kTrain, Mode::kInfer}) {
      const EngineSettings settings = on_device({.mode = mode, .precision = precision});
      if (unsupported_reason(engine_info("tuned", settings.device), {}, settings)) continue;
      const Deviation deviation =
          check_model(engine_named("tuned", settings.device), settings, transformer_with_every_layer(2, 8, 32));
      EXPECT_LE(deviation.error, deviation.limit) << deviation.what << " in " << name_of(precision);
    }
  }
}

TEST(Transformers, NormaliseRowsOfSeveralWarpsAndOfSeveralPacksAThread) {
  for (const int width : {200, 1031, 2100}) {
    Graph graph;
    const Builder b(graph);
    Value x = b.scope("x").learned({2, 5, width});
    x = b.add(b.scope("first").layer_norm(x, {}), x);
    b.classify(b.add(b.scope("second").layer_norm(x, {.rms = true}), x));
    const EngineSettings settings{.optimizer = {.learning_rate = 0}};
    EXPECT_EQ(mismatches(run("tuned", graph, on_device(settings)), run("torch", graph, settings)), "") << width;
  }
}

// norm(x + dropout(branch)), where both are parameters: the branch's gradient is then x's, dropped out.
TEST(Transformers, DropOutTheSameValuesInBothPasses) {
  constexpr float kRate = 0.25F;
  Graph graph;
  const Builder b(graph);
  const Value x = b.scope("x").learned({4, 16, 32});
  const Value sum = b.add(b.dropout(b.scope("branch").learned(x.shape), kRate), x);
  b.minimize_dot(b.scope("norm").layer_norm(sum, {}));
  const std::vector<Seen> got = run("tuned", graph, on_device({.optimizer = {.learning_rate = 0}}));
  const std::vector<float>& of_x = got[1].values;
  const std::vector<float>& of_branch = got[3].values;
  EXPECT_NEAR(static_cast<double>(std::ranges::count(of_branch, 0.0F)) / static_cast<double>(of_x.size()), kRate, 0.03);

  std::vector<float> branch = got[4].values;
  for (size_t i = 0; i < branch.size(); ++i) {
    const float factor = of_branch[i] == 0 ? 0 : 1 / (1 - kRate);
    EXPECT_FLOAT_EQ(of_branch[i], factor * of_x[i]);
    branch[i] *= factor;
  }
  const Weights dropped{
      [&](const Parameter& one) { return one.name == "branch.value" ? branch : varied_weights(one); }};
  Graph plain = graph;
  plain.nodes[plain.nodes[sum.node].inputs[0]].operation = op::Dropout{0};
  EXPECT_EQ(mismatches({got[0]}, {run("torch", plain, {}, dropped, 1)[0]}), "");
}

class Fp8 : public testing::Test {
 protected:
  void SetUp() override {
    const EngineSettings settings = on_device({.precision = Precision::kFp8});
    if (const auto why = unsupported_reason(engine_info("torch", settings.device), {}, settings))
      GTEST_SKIP() << why->cause;
  }
};

// Both round the same numbers, so they agree far more closely than either does with fp32.
TEST_F(Fp8, RoundsAsLibTorchDoesInAllThreeProducts) {
  for (const bool transposed : {false, true}) {
    Graph graph;
    const Builder b(graph);
    const Value y = b.scope("fc").linear(b.scope("x").learned({2, 40, 80}),
                                         {.features = 144, .bias = false, .transposed = transposed});
    b.minimize_dot(b.transpose(y));
    const EngineSettings settings = on_device({.precision = Precision::kFp8, .optimizer = {.learning_rate = 0}});
    const std::vector<Seen> ours = run("tuned", graph, settings);
    EXPECT_EQ(mismatches(ours, run("torch", graph, settings), {.values = 0.006, .gradients = 0.006}), "");
    const std::vector<Seen> exact = run("torch", graph, {.optimizer = settings.optimizer});
    EXPECT_EQ(mismatches(ours, exact, {.values = 0.05, .gradients = 0.08}), "");
    EXPECT_GT(errors_of(ours, exact, 0)[0], 0.02);
  }
}

TEST_F(Fp8, HasALossCurveThatFollowsBf16s) {
  const Graph graph = transformer_with_every_layer(2, 16, 32);
  const auto inputs = random_inputs(graph);
  const auto curve = [&](const char* engine, Precision precision) {
    const EngineSettings settings =
        on_device({.precision = precision, .optimizer = {.kind = OptimizerKind::kAdamW, .learning_rate = 2e-3}});
    const auto workload = engine_named(engine, settings.device).load(settings, random_weights(0))->workload(graph);
    std::vector<double> losses(25);
    for (double& loss : losses) loss = workload->step({inputs.begin(), inputs.end()}).loss.value_or(NAN);
    return losses;
  };
  const std::vector<double> usual = curve("torch", Precision::kBf16);
  ASSERT_LT(usual.back(), usual.front() / 4);
  for (const char* engine : {"torch", "tuned"})
    EXPECT_THAT(curve(engine, Precision::kFp8), testing::Pointwise(testing::DoubleNear(0.02 * usual.front()), usual))
        << engine;
}

}  // namespace
}  // namespace gradmark
