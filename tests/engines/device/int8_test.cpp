#include <gmock/gmock.h>

#include "engines/arithmetic.h"
#include "engines/calibration.h"
#include "engines/comparison.h"
#include "engines/every_layer.h"
#include "engines/random_graphs.h"
#include "support/device.h"

// Both tuned engines in int8 against the torch engine in fp32. The parameter says whether it is the CPU's.
namespace gradmark {
namespace {

class Int8 : public testing::TestWithParam<bool> {
 protected:
  static EngineSettings settings() {
    const EngineSettings asked{.mode = Mode::kInfer, .precision = Precision::kInt8};
    return GetParam() ? asked : on_device(asked);
  }

  static double error_of(const Graph& graph, Methods methods) {
    const auto inputs = random_inputs(graph);
    EngineSettings chosen = settings();
    Weights weights{varied_weights};
    calibrate(chosen, weights, graph, {inputs.begin(), inputs.end()});
    chosen.methods = methods;
    return errors_of(run("tuned", graph, chosen, weights), run("torch", graph, {.mode = Mode::kInfer}), 0)[0];
  }
};
INSTANTIATE_TEST_SUITE_P(Engines, Int8, testing::Bool(), [](const auto& one) { return one.param ? "cpu" : "device"; });

TEST_P(Int8, PassesTheSelfTestsChecks) {
  for (const auto check : {check_convolution, check_network}) {
    const Deviation deviation = check(engine_named("tuned", settings().device), settings());
    EXPECT_LE(deviation.error, deviation.limit) << deviation.what;
  }
}

TEST_P(Int8, IsCloseToFp32AndCoarserThanFp16) {
  for (const Methods methods : {Methods::kOurs, Methods::kLibrary}) {
    EXPECT_THAT(error_of(classifier_with_every_layer(4, 16), methods),
                testing::AllOf(testing::Gt(3e-3), testing::Lt(0.05)));
  }
}

TEST_P(Int8, CalibrationChangesTheWeightsAndNotWhatTheyCompute) {
  int changed = 0;
  EXPECT_TRUE(rc::check([&] {
    const Graph graph = RandomGraph(/*branches=*/pick(0, 1) == 0).graph;
    const auto inputs = random_inputs(graph);
    EngineSettings chosen = settings();
    Weights weights{varied_weights};
    calibrate(chosen, weights, graph, {inputs.begin(), inputs.end()});
    changed +=
        std::ranges::count_if(graph.parameters, [&](const auto& one) { return weights(one) != varied_weights(one); });
    const EngineSettings plain{.mode = Mode::kInfer};
    RC_ASSERT(mismatches(run("torch", graph, plain, weights), run("torch", graph, plain)) == std::string());
  }));
  EXPECT_GT(changed, 10);
}

TEST_P(Int8, AgreesOnRandomGraphs) {
  EXPECT_TRUE(rc::check([] {
    const Graph graph = RandomGraph(/*branches=*/true, /*offsets=*/false, /*channel_unit=*/16).graph;
    RC_PRE(!unsupported_reason(engine_info("tuned", settings().device), graph, settings()));
    RC_ASSERT(error_of(graph, pick(0, 1) == 0 ? Methods::kOurs : Methods::kLibrary) < 0.1);
  }));
}

}  // namespace
}  // namespace gradmark
