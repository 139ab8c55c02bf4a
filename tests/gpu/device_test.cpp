#include <ATen/ops/conv2d.h>
#include <ATen/ops/ones.h>
#include <gmock/gmock.h>

#include "data/batch.h"
#include "device/aten.h"
#include "engines/identity_graph.h"
#include "engines/registry.h"
#include "gpu/stand_in_device.h"
#include "models/catalog.h"
#include "support/device.h"
#include "worker/setup/batch_size.h"
#include "worker/setup/gpu_batch.h"
#include "worker/steps/step_runner.h"

namespace gradmark {
namespace {

TEST(Device, RefusesATensorThatWasLeftOnTheHost) {
  const at::Tensor here = at::ones({1, 1, 2, 2});
  const at::Tensor there = here.to(to_aten(stand_in::kDevice));
  EXPECT_THAT([&] { at::conv2d(there, here); },
              testing::ThrowsMessage<c10::Error>(testing::HasSubstr("is on the host")));
  EXPECT_THROW(there.add(here), c10::Error);
  EXPECT_EQ(at::conv2d(there, there).add(at::ones({})).item<float>(), 5);
}

TEST(Device, IsNeverWaitedForBetweenSteps) {
  const Graph graph = find_model("resnet18").build(2, 32);
  SyntheticInputs batch(graph, Random{0});
  for (const char* name : {"torch", "tuned"}) {
    for (const Mode mode : {Mode::kTrain, Mode::kInfer}) {
      const auto workload =
          engine_named(name, stand_in::kDevice).load(on_device({.mode = mode}), random_weights(0))->workload(graph);
      workload->step(batch.next());
      const stand_in::Counts before = stand_in::counts();
      for (int step = 0; step < workload->depth(); ++step) workload->start_step(batch.next());
      for (int step = 0; step < workload->depth(); ++step) EXPECT_TRUE(workload->finish_step().device);
      const bool tuned = name == std::string("tuned");
      EXPECT_EQ(stand_in::counts().synchronizations, before.synchronizations);
      EXPECT_EQ(stand_in::counts().replays - before.replays, tuned ? 3 : 0);
      EXPECT_EQ(stand_in::counts().fused_convolutions - before.fused_convolutions,
                tuned && mode == Mode::kInfer ? 3 * 20 : 0);
    }
  }
}

// Another rank with the same gradients. The stand-in's memory can be read from the host.
class Twin final : public Collectives {
 public:
  int ranks() const override { return 2; }
  std::string transport() override { return "twin"; }
  void broadcast(const CommBuffer& /*buffer*/) override {}
  Work all_reduce_async(const CommBuffer& buffer, ReduceOp /*op*/) override {
    for (float& value : std::span(static_cast<float*>(buffer.data), buffer.count)) value *= 2;
    return {[] {}};
  }
  double time_all_reduce(size_t /*bytes*/, int /*count*/) override { return 0; }
};

TEST(Device, AveragesGradientsUncaptured) {
  Twin twin;
  const auto workload = engine_named("tuned", stand_in::kDevice)
                            .load(on_device({.precision = Precision::kFp16, .peers = &twin}), random_weights(0))
                            ->workload(identity_graph());
  EXPECT_FALSE(step_with_gradient(*workload, 0.25F).skipped);
  EXPECT_FALSE(workload->is_captured());
  EXPECT_THAT(workload->gradient(0), testing::Each(0.25F));
}

TEST(GpuBatch, FollowsATableWhereTheMemoryIsNearOneOfItsSizes) {
  const std::map<int, int> table{{16, 128}, {24, 224}, {80, 640}};
  // A T4, an H100, and a 32 GB V100.
  EXPECT_EQ(batch_for_memory(table, 15'360L << 20), 128);
  EXPECT_EQ(batch_for_memory(table, 81'559L << 20), 640);
  EXPECT_EQ(batch_for_memory(table, 32'768L << 20), std::nullopt);
}

TEST(GpuBatch, IsFoundByTryingWhateverTheEstimateSays) {
  for (const int most : {1, 7, 100, 5000}) {
    for (const double estimated_most : {0.5, 64.0, 1e5}) {
      const GpuBatchLimits limits{256, estimated_most, [](int batch) { return batch; },
                                  [&](int batch) { return batch <= most; }};
      EXPECT_THAT(choose_gpu_batch({.batch_rule = BatchRule::kMax}, limits),
                  testing::AllOf(testing::Le(most), testing::Ge(0.96 * most)));
      EXPECT_EQ(choose_gpu_batch({.batch = 9999, .batch_rule = BatchRule::kGiven}, limits), 9999);
    }
  }
}

}  // namespace
}  // namespace gradmark
