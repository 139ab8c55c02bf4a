#include <gmock/gmock.h>

#include "data/image/resize.h"
#include "engines/calibration.h"
#include "engines/catalog/abilities.h"
#include "engines/comparison.h"
#include "engines/cuda/plan/kernel_source.h"
#include "engines/every_layer.h"
#include "engines/self_check.h"
#include "gpu/stand_in_device.h"
#include "graph/synthetic.h"
#include "models/catalog.h"

// What only the stand-in device can show of the CUDA engine. engines/device/ has what a real GPU runs too.
namespace gradmark {
namespace {

class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) { setenv(name, value.c_str(), 1); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { unsetenv(name_); }

 private:
  const char* name_;
};

const Engine& compiled_engine() { return engine_named("tuned", stand_in::kDevice); }

Deviation self_check(Mode mode, Precision precision = Precision::kFp32) {
  return check_model(compiled_engine(), {.mode = mode, .precision = precision, .device = stand_in::kDevice},
                     classifier_with_every_layer(4, 16));
}

TEST(CudaEngine, CompilesEveryImageClassifierAndTransformerAndSaysWhyNotTheRest) {
  for (const Model& model : all_models()) {
    const auto obstacle = cuda_cannot_compile(model.build(model.usual_size(Mode::kTrain, 2)));
    if (model.recipe || model.is_language_model || model.name.starts_with("bert")) {
      EXPECT_EQ(obstacle, std::nullopt) << model.name;
    }
  }
  const Model& model = find_model("imdb-bilstm");
  const auto workload = compiled_engine()
                            .load({.device = stand_in::kDevice}, random_weights(0))
                            ->workload(model.build(model.usual_size(Mode::kTrain, 2)));
  EXPECT_THAT(workload->notes(), testing::Contains(testing::HasSubstr("no GPU kernels for this model's lstm")));
}

TEST(CudaEngine, AllocatesNothingInAStep) {
  const Graph graph = classifier_with_every_layer(2, 8);
  SyntheticInputs batch(graph, Random{0});
  const auto workload = compiled_engine()
                            .load({.precision = Precision::kFp16, .device = stand_in::kDevice}, random_weights(0))
                            ->workload(graph);
  for (int step = 0; step < workload->depth(); ++step) workload->step(batch.next());
  const int64_t before = stand_in::counts().allocations;
  workload->step(batch.next());
  EXPECT_EQ(stand_in::counts().allocations, before);
}

TEST(CudaEngine, PassesItsOwnCheckWithAndWithoutTheLibrarysFusions) {
  for (const bool fuses : {true, false}) {
    const Variable fusions("STAND_IN_NO_FUSIONS", fuses ? "" : "1");
    for (const auto [mode, precision] : {std::pair{Mode::kTrain, Precision::kBf16},
                                         {Mode::kTrain, Precision::kFp16},
                                         {Mode::kInfer, Precision::kFp16},
                                         {Mode::kInfer, Precision::kInt8}}) {
      const int64_t before = stand_in::counts().fused_convolutions;
      const Deviation deviation = self_check(mode, precision);
      EXPECT_LE(deviation.error, deviation.limit) << deviation.what << " in " << name_of(precision);
      EXPECT_EQ(stand_in::counts().fused_convolutions > before, fuses && mode == Mode::kInfer);
    }
  }
}

TEST(CudaEngine, FusesInInt8WhereTheLibraryInsistsOnAResidual) {
  const Graph graph = find_model("resnet18").build(2, 32);
  SyntheticInputs batch(graph, Random{0});
  EngineSettings settings{.mode = Mode::kInfer, .precision = Precision::kInt8, .device = stand_in::kDevice};
  Weights weights = random_weights(0);
  calibrate(settings, weights, graph, batch.next());
  const std::vector<Seen> usual = run("tuned", graph, settings, weights, 1);
  const Variable precompiled("STAND_IN_PRECOMPILED", "1");
  EXPECT_EQ(mismatches(run("tuned", graph, settings, weights, 1), usual), "");
  EXPECT_THAT(compiled_engine().load(settings, weights)->workload(graph)->notes(),
              testing::Contains(testing::HasSubstr("in 20 of 20 convolutions")));
}

TEST(CudaEngine, ItsCheckCatchesEachBrokenKernel) {
  stand_in::counts().launches.clear();
  ASSERT_TRUE(self_check(Mode::kTrain).is_within_limit());
  std::vector<std::string> faults{"batch_norm_statistics/barriers", "relu_backward/barriers", "sum_per_sample/barriers",
                                  "cross_entropy/barriers"};
  for (const auto& entry : stand_in::counts().launches) faults.push_back(entry.first);
  EXPECT_EQ(faults.size(), 4 + 19);
  for (const std::string& fault : faults) {
    const Variable broken("STAND_IN_BROKEN", fault);
    EXPECT_FALSE(self_check(Mode::kTrain).is_within_limit()) << fault;
  }
}

Deviation transformers_check(Precision precision) {
  return check_model(compiled_engine(), {.precision = precision, .device = stand_in::kDevice},
                     transformer_with_every_layer(2, 8, 32));
}

TEST(CudaEngine, ItsCheckCatchesEachBrokenKernelOfATransformer) {
  ASSERT_TRUE(transformers_check(Precision::kFp8).is_within_limit());
  for (const char* fault : {"column_sums", "column_sums/barriers", "embedding", "embedding_backward", "gelu",
                            "largest_magnitude", "layer_norm", "layer_norm/barriers", "layer_norm_backward",
                            "layer_norm_backward/barriers", "rotary", "swiglu", "to_fp8", "to_fp8/barriers"}) {
    const Variable broken("STAND_IN_BROKEN", fault);
    EXPECT_FALSE(transformers_check(Precision::kFp8).is_within_limit()) << fault;
  }
  const Variable broken("STAND_IN_BROKEN", "rotary");
  EXPECT_EQ(transformers_check(Precision::kFp32).what, "the output of attention2");
}

TEST(CudaEngine, ItsCheckNamesTheFirstLayerThatDiffers) {
  for (const auto& [fault, mode, layer] : {std::tuple{"average_pool", Mode::kInfer, "the output of a window_average"},
                                           {"max_pool", Mode::kInfer, "the output of pool"},
                                           {"batch_norm_finalize", Mode::kTrain, "the output of stem"},
                                           {"max_pool_backward", Mode::kTrain, "the gradient of stem.bn.bias"},
                                           {"update", Mode::kTrain, "the optimiser's update"}}) {
    const Variable broken("STAND_IN_BROKEN", fault);
    EXPECT_EQ(self_check(mode).what, layer);
  }
}

// Another rank with the same gradients, behind a library that a CUDA graph can hold.
class CapturedTwin final : public Collectives {
 public:
  int ranks() const override { return 2; }
  std::string transport() override { return "twin"; }
  bool can_be_captured() const override { return true; }
  void broadcast(const CommBuffer& /*buffer*/) override {}
  Work all_reduce_async(const CommBuffer& buffer, ReduceOp /*op*/) override {
    const std::span values(static_cast<float*>(buffer.data), buffer.count);
    // A gradient that was still to be written would lose its other half.
    for (float& value : values) value *= 2;
    backward_launches.push_back(stand_in::counts().launches["batch_norm_backward"]);
    return {[] {}};
  }
  double time_all_reduce(size_t /*bytes*/, int /*count*/) override { return 0; }

  std::vector<int64_t> backward_launches;
};

TEST(CudaEngine, ExchangesBucketsDuringTheBackwardPassInsideTheGraph) {
  const Graph graph = find_model("resnet18").build(4, 32);
  const auto inputs = random_inputs(graph);
  CapturedTwin twin;
  EngineSettings settings{.device = stand_in::kDevice, .optimizer = {.learning_rate = 0}};
  const std::vector<Seen> alone = run("tuned", graph, settings, {varied_weights}, 1);
  settings.peers = &twin;
  const auto workload = compiled_engine().load(settings, {varied_weights})->workload(graph);
  EXPECT_THAT(twin.backward_launches, testing::IsEmpty());
  workload->step({inputs.begin(), inputs.end()});
  EXPECT_TRUE(workload->is_captured());
  EXPECT_EQ(mismatches(tensors_of(*workload, graph, Mode::kTrain), alone, {.gradients = 0.05}), "");

  twin.backward_launches.clear();
  workload->step({inputs.begin(), inputs.end()});
  ASSERT_GE(twin.backward_launches.size(), 4);
  EXPECT_LT(twin.backward_launches[2], twin.backward_launches.back());
}

TEST(CudaEngine, ExchangesATiedTableOnlyOnceBothItsUsesHaveAddedToIt) {
  const Graph graph = transformer_with_every_layer(1, 4, 192);
  CapturedTwin twin;
  EngineSettings settings{.device = stand_in::kDevice, .optimizer = {.learning_rate = 0}};
  const std::vector<Seen> alone = run("torch", graph, settings);
  settings.peers = &twin;
  EXPECT_EQ(mismatches(run("tuned", graph, settings), alone), "");
}

TEST(CudaEngine, ResizesAsTheCpuDoes) {
  Random random{0};
  for (int trial = 0; trial < 50; ++trial) {
    const int side = 1 + random.below(40);
    cuda::kernels::Source source{1, 1 + random.below(90), 1 + random.below(90), trial % 2};
    std::vector<uint8_t> crops(cuda::kernels::kSourceUnit);
    std::vector<uint8_t> with_fourth;
    for (int i = 0; i < 4 * source.width * source.height; ++i) {
      with_fourth.push_back(random.below(256));
      if (i % 4 < 3) crops.push_back(with_fourth.back());
    }
    std::vector<uint8_t> expected(3L * side * side);
    std::vector<uint8_t> got(expected.size());
    resize_bilinear({with_fourth.data(), {source.width, source.height}, 4L * source.width}, side, trial % 2 == 1,
                    expected.data());
    const cuda::Launch launch = cuda::resize_launch(1, side);
    std::array<void*, 3> addresses{&source, crops.data(), got.data()};
    load_kernels({cuda::source_of(launch.kernel)})[0](launch.blocks, addresses);
    EXPECT_EQ(got, expected) << source.width << "x" << source.height << " to " << side;
  }
}

}  // namespace
}  // namespace gradmark
