#include <gmock/gmock.h>

#include "base/error.h"
#include "engines/comparison.h"
#include "graph/counts.h"
#include "graph/synthetic.h"
#include "models/catalog.h"
#include "support/device.h"

// Every model on each engine and in each precision, at a small size, against the torch engine in fp32 on the CPU.
// Whole networks magnify rounding, so the limits here are wide. The tests of random graphs hold each operation closely.
namespace gradmark {
namespace {

// Larger models have a smaller one of their family here, and gpu/test_commands.py runs them.
constexpr int64_t kMostParameters = 400'000'000;
// A CPU does fp16 and bf16 in plain loops, so the stand-in leaves out steps of more FLOPs than this.
constexpr double kMostEmulatedFlops = 4e8;

Graph small_graph(const Model& model, Mode mode) {
  ModelSize size = model.usual_size(mode, 4);
  size.drops_out = false;
  size.sequence_length = std::min(size.sequence_length, 16);
  size.new_tokens = std::min(size.new_tokens, 1);
  // A transformer's layers are all alike, and its kernels are slow on the host.
  if (!on_device().device.is_cuda()) size.most_layers = 2;
  for (const int side : {model.name.starts_with("inception") ? 107 : 64, 128}) {
    ModelSize smaller = size;
    smaller.image_size = std::min(size.image_size, side);
    try {
      return model.build(smaller);
    } catch (const InputError&) {
      continue;
    }
  }
  return model.build(size);
}

struct Pass {
  std::optional<double> loss;
  std::vector<Seen> tensors;
};

// Fresh, Inception-4 magnifies rounding so much that PyTorch's own fp32 is 0.002 from fp64. With its batch norms'
// biases raised, fewer ReLUs cut, and it does not.
Weights steady_weights(const std::string& model) {
  if (model != "inception4") return random_weights(0, 2);
  return {[](Parameter parameter) {
    if (parameter.name.ends_with(".bn.bias")) parameter.centre = 1;
    return random_weights(0, 2)(parameter);
  }};
}

// One update that changes nothing, after those that loss scaling skips.
Pass one_pass(const char* engine, const Graph& graph, const Weights& weights, const EngineSettings& settings,
              bool with_gradients) {
  SyntheticInputs synthetic(graph, Random{0});
  const Inputs inputs = synthetic.next();
  const auto workload = engine_named(engine, settings.device).load(settings, weights)->workload(graph);
  StepOutcome outcome = workload->step(inputs);
  while (outcome.skipped && outcome.loss_scale >= 1) outcome = workload->step(inputs);
  EXPECT_FALSE(outcome.skipped || outcome.gradients_all_zero);
  EXPECT_EQ(workload->is_captured(), engine == std::string("tuned") && !settings.on_cpu());

  const std::span output = workload->output();
  Pass pass{outcome.loss, {{Seen::Kind::kOutput, "the output", {output.begin(), output.end()}}}};
  // Rounding may choose another token, of nearly the same logit. So only the logits are compared.
  for (size_t i = 0; graph.new_tokens > 0 && i < output.size(); i += 2) pass.tensors[0].values[i] = 0;
  for (int index = 0; with_gradients && index < std::ssize(graph.parameters); ++index) {
    const Parameter& parameter = graph.parameters[index];
    if (parameter.trainable)
      pass.tensors.push_back({Seen::Kind::kGradient, "the gradient of " + parameter.name, workload->gradient(index)});
  }
  return pass;
}

void expect_like(const Pass& exact, const char* engine, const Graph& graph, const Weights& weights,
                 const EngineSettings& settings) {
  SCOPED_TRACE(fmt::format("{} {} {}", engine, name_of(settings.precision), name_of(settings.mode)));
  const bool is_fp32 = settings.precision == Precision::kFp32;
  const bool trains = settings.mode == Mode::kTrain;
  const Pass got = one_pass(engine, graph, weights, settings, is_fp32 && trains);
  const double loss = exact.loss.value_or(0);
  EXPECT_NEAR(got.loss.value_or(0), loss, (is_fp32 ? 1e-3 : 0.05) * std::max(1.0, std::abs(loss)));
  if (is_fp32) {
    EXPECT_EQ(mismatches(got.tensors, exact.tensors, {.gradients = 0.15, .floor = 0.1}), "");
  } else if (!trains) {
    EXPECT_EQ(mismatches(got.tensors, exact.tensors, {.values = 0.1}), "");
  }
}

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  for (const Model& model : all_models()) {
    if (parameter_count(model.build(model.usual_size(Mode::kInfer, 1))) <= kMostParameters) names.push_back(model.name);
  }
  return names;
}

class EveryModel : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Models, EveryModel, testing::ValuesIn(model_names()), [](const auto& one) {
  std::string name = one.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST_P(EveryModel, AgreesWithTheCpu) {
  const bool is_emulated = !on_device().device.is_cuda();
  const Weights weights = steady_weights(GetParam());
  int passes = 0;
  for (const Mode mode : {Mode::kTrain, Mode::kInfer}) {
    const Graph graph = small_graph(find_model(GetParam()), mode);
    EngineSettings settings{.mode = mode, .threads = 2, .optimizer = {.learning_rate = 0}};
    const Pass exact = one_pass("torch", graph, weights, settings, mode == Mode::kTrain);
    settings = on_device(settings);
    for (const Precision precision : {Precision::kFp32, Precision::kTf32, Precision::kBf16, Precision::kFp16}) {
      settings.precision = precision;
      if (is_emulated && precision != Precision::kFp32 && flop_count(graph, mode) > kMostEmulatedFlops) continue;
      for (const char* engine : {"torch", "tuned"}) {
        if (unsupported_reason(engine_info(engine, settings.device), graph, settings)) continue;
        expect_like(exact, engine, graph, weights, settings);
        ++passes;
      }
    }
  }
  EXPECT_GE(passes, 2);
  RecordProperty("passes", passes);
}

}  // namespace
}  // namespace gradmark
