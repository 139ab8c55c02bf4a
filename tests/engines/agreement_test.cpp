#include <gtest/gtest.h>
#include <malloc.h>
#include <rapidcheck.h>

#include <cmath>
#include <numeric>

#include "base/random.h"
#include "engines/registry.h"
#include "gpu/stand_in_device.h"
#include "graph/builder.h"

// The tuned engine against the torch engine, on random small graphs of odd shapes.
namespace gradmark {
namespace {

int pick(int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

class RandomGraph {
 public:
  // `branches` adds what Inception, MobileNet and SE-ResNeXt have beyond a ResNet.
  explicit RandomGraph(bool branches = false) {
    const Shape shape{pick(2, 5), pick(1, 35), pick(3, 11), pick(3, 11)};
    if (pick(0, 1) == 0) {
      values_.push_back(next().learned(shape));
    } else {
      const Value bytes = next().input(DataType::kUint8, {shape[0], shape[2], shape[3], shape[1]});
      const Value x = next().normalize(bytes, {std::vector<float>(shape[1], 120), std::vector<float>(shape[1], 60)});
      values_.push_back(convolve(x, pick(1, 35), /*keeps_size=*/false));
    }
    for (int layers = pick(1, 8); layers > 0; --layers)
      values_.push_back(branches && pick(0, 1) == 0 ? add_branch(values_.back()) : add_layer(values_.back()));
    if (pick(0, 1) == 0) {
      next().minimize_dot(values_.back());
      return;
    }
    Value x = branches && pick(0, 1) == 0 ? next().flatten(values_.back()) : next().global_average_pool(values_.back());
    if (pick(0, 1) == 0) x = next().relu(next().linear(x, pick(8, 40)));
    next().classify(next().linear(x, pick(2, 20)));
  }

  Graph graph;

 private:
  Builder next() { return Builder(graph).scope(std::to_string(graph.nodes.size())); }

  Value convolve(const Value& x, int channels, bool keeps_size) {
    op::Conv conv{.channels = channels,
                  .kernel = keeps_size ? 1 + 2 * pick(0, 2) : *rc::gen::element(1, 1, 2, 3, 3, 5),
                  .stride = keeps_size ? 1 : pick(1, 3),
                  .bias = pick(0, 3) == 0};
    // The oneDNN inside LibTorch writes past its buffer in this gradient, when the channels do not fill a vector.
    if (conv.kernel == 1 && x.channels() % 16 != 0) conv.stride = 1;
    if (!keeps_size && std::min(x.shape[2], x.shape[3]) >= conv.kernel) conv.padding = pick(0, conv.padding);
    // See op::Conv::strides.
    if (conv.kernel == 2 * conv.padding && x.shape[3] < conv.stride) conv.stride = 1;
    if (pick(0, 4) == 0) conv.groups = std::gcd(channels, x.channels());
    return next().conv(x, conv);
  }

  Value add_branch(const Value& x) {
    const int kind = pick(0, 5);
    if (kind == 0) return next().activate(x, op::Activation::kRelu6);
    if (kind == 1 && std::min(x.shape[2], x.shape[3]) >= 3)
      return next().average_pool(x, {.counts_padding = pick(0, 1) == 0});
    if (kind == 2 && std::min(x.shape[2], x.shape[3]) >= 2) return next().max_pool(x, {.kernel = 3, .rounds_up = true});
    if (kind == 3)
      return next().conv(x, {.channels = pick(1, 35), .kernel = 1 + 2 * pick(0, 1), .width = 1 + 2 * pick(0, 3)});
    if (kind == 4) {
      const Value mean = next().global_average_pool(x);
      return next().multiply(x, next().activate(next().linear(mean, x.channels()), op::Activation::kSigmoid));
    }
    const int unit = pick(0, 1) == 0 ? 1 : 16;
    const Value first = convolve(x, unit * pick(1, 3), /*keeps_size=*/true);
    return next().concat({first, unit == 1 ? x : convolve(x, unit, /*keeps_size=*/true), first});
  }

  Value add_layer(const Value& x) {
    // Statistics of very few values magnify rounding beyond any tolerance.
    const bool can_normalize = element_count(x.shape) / x.channels() >= 8;
    const auto normalized = [&](const Value& y) { return can_normalize && pick(0, 3) > 0 ? next().batch_norm(y) : y; };
    switch (pick(0, 5)) {
      case 0: return convolve(x, pick(1, 35), /*keeps_size=*/false);
      case 1: return normalized(x);
      case 2: return next().relu(x);
      case 3: return next().max_pool(x, {.kernel = 3, .stride = pick(1, 2), .padding = 1});
      case 4: return next().relu(normalized(convolve(x, pick(1, 35), /*keeps_size=*/true)));
      default: break;
    }
    std::vector<Value> alike;
    std::ranges::copy_if(values_, std::back_inserter(alike),
                         [&](const Value& other) { return other.shape == x.shape; });
    const Value other = alike[pick(0, static_cast<int>(alike.size()) - 1)];
    const Value y = pick(0, 3) == 0 ? x : normalized(convolve(x, x.channels(), /*keeps_size=*/true));
    const Value sum = pick(0, 1) == 0 ? next().add(y, other) : next().add(other, y);
    return pick(0, 1) == 0 ? next().relu(sum) : sum;
  }

  std::vector<Value> values_;
};

std::vector<std::vector<std::byte>> random_inputs(const Graph& graph) {
  Random random{1};
  std::vector<std::vector<std::byte>> inputs;
  for (const int id : graph.inputs) {
    std::vector<std::byte>& bytes = inputs.emplace_back();
    const auto append = [&](auto value) {
      std::ranges::copy(std::as_bytes(std::span(&value, 1)), std::back_inserter(bytes));
    };
    const auto& input = std::get<op::Input>(graph.nodes[id].operation);
    const DataType type = input.type;
    for (int64_t i = 0; i < element_count(graph.nodes[id].shape); ++i) {
      if (type == DataType::kUint8) append(static_cast<uint8_t>(random.next()));
      if (type == DataType::kInt64) append(random.below(static_cast<int64_t>(input.high)));
      if (type == DataType::kFloat) append(static_cast<float>(random.uniform(-1, 1)));
    }
  }
  return inputs;
}

// After a step: the output, all the gradients, and all the parameters and running statistics.
std::array<std::vector<float>, 3> run(const char* engine, const Graph& graph, const EngineSettings& settings) {
  // Away from the fresh values, at which a batch norm's bias and running statistics would do nothing.
  const Weights weights = [](Parameter parameter) {
    parameter.spread = parameter.spread == 0 ? 0.3F : parameter.spread;
    return random_weights(0)(parameter);
  };
  const auto workload = engine_named(engine, settings.device).load(graph, settings, weights);
  const auto inputs = random_inputs(graph);
  // A second step shows what the first left behind in the arena.
  for (int step = 0; step < 2; ++step) workload->step({inputs.begin(), inputs.end()});
  std::array<std::vector<float>, 3> seen{std::vector(workload->output().begin(), workload->output().end())};
  for (int index = 0; settings.mode == Mode::kTrain && index < std::ssize(graph.parameters); ++index) {
    if (graph.parameters[index].trainable) std::ranges::copy(workload->gradient(index), std::back_inserter(seen[1]));
    std::ranges::copy(workload->parameter(index), std::back_inserter(seen[2]));
  }
  return seen;
}

double relative_error(const std::vector<float>& got, const std::vector<float>& expected) {
  double error = 0;
  double size = 1e-12;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(got.at(i) - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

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
  for (size_t part = 0; part < tuned.size(); ++part) RC_ASSERT(relative_error(tuned[part], torch[part]) < 1e-3);
  return torch;
}

// With the parts of BERT, GPT-2 and ViT in any mixture.
Graph random_transformer() {
  Graph graph;
  const auto next = [&] { return Builder(graph).scope(std::to_string(graph.nodes.size())); };
  const Builder table = Builder(graph).scope("table");
  const int batch = pick(1, 3);
  const int heads = pick(1, 3);
  const int width = heads * pick(4, 20);
  const int words = pick(2, 40);
  const bool embeds = pick(0, 2) > 0;
  Value x = embeds ? table.embedding(next().indices(words, {batch, pick(2, 21)}), words, width)
                   : next().concat({next().token("token", {batch, 1, width}),
                                    next().transpose(next().learned({batch, width, pick(1, 20)}))});
  x = next().add_positions(x, "weight", 21);
  const auto linear = [&](const Value& from, int features) {
    return next()
        .with(&Builder::Style::frozen, pick(0, 4) == 0)
        .linear(from, {features, pick(0, 3) > 0, pick(0, 1) == 0});
  };
  for (int layers = pick(1, 2); layers > 0; --layers) {
    Value y = next().with(&Builder::Style::frozen, pick(0, 4) == 0).layer_norm(x, {});
    y = next().attention(
        pick(0, 1) == 0 ? std::vector{linear(y, 3 * width)} : std::vector{linear(y, width), linear(y, width), y},
        {.heads = heads, .causal = pick(0, 1) == 0});
    x = next().add(linear(y, width), x);
    y = next().activate(linear(x, pick(1, 70)), pick(0, 1) == 0 ? op::Activation::kGelu : op::Activation::kGeluTanh);
    x = next().add(x, linear(y, width));
  }
  const int ending = pick(0, 2);
  if (ending == 0) x = next().summarize(x, pick(0, 1) == 0 ? op::Summarize::kFirst : op::Summarize::kLast);
  x = embeds && pick(0, 1) == 0 ? table.linear(x, {.features = words, .bias = false}) : linear(x, words);
  next().classify(ending == 1 ? next().transpose(x) : x);
  return graph;
}

TEST(Engines, AgreeOnRandomTransformers) {
  EXPECT_TRUE(rc::check([] { assert_agreement(random_transformer(), any_settings()); }));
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
    for (size_t part = 0; part < tuned.size(); ++part)
      EXPECT_LT(relative_error(tuned[part], torch[part]), 1e-3) << threads;
  }
}

TEST(Engines, AgreeOnRandomGraphsInFp32) {
  EXPECT_TRUE(rc::check([] {
    const Graph graph = RandomGraph(/*branches=*/pick(0, 1) == 0).graph;
    const EngineSettings settings = any_settings();
    const auto torch = assert_agreement(graph, settings);
    if (settings.mode == Mode::kInfer)
      RC_ASSERT(relative_error(run("onnxruntime", graph, settings)[0], torch[0]) < 1e-3);
  }));
}

TEST(Engines, DropOutAtTheRateAndPassTheGradientThroughTheSameMask) {
  Graph graph;
  const Builder b(graph);
  b.minimize_dot(b.dropout(b.learned({7, 33, 9, 9}), 0.25F));
  const std::vector<float> ones(element_count(graph.nodes[0].shape), 1);
  for (const char* name : {"tuned", "torch"}) {
    const auto workload = engine_named(name).load(graph, {.threads = 3, .optimizer = {.learning_rate = 0}},
                                                  [&](const Parameter&) { return std::vector(ones); });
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

TEST(Engines, AgreeOnRandomGraphsOnADevice) {
  EXPECT_TRUE(rc::check([] {
    const Graph graph = RandomGraph().graph;
    EngineSettings settings{.mode = pick(0, 1) == 0 ? Mode::kInfer : Mode::kTrain, .optimizer = {.learning_rate = 0}};
    const auto cpu = run("torch", graph, settings);
    settings.device = stand_in::kDevice;
    const auto device = run(pick(0, 1) == 0 ? "torch" : "tuned", graph, settings);
    for (size_t part = 0; part < cpu.size(); ++part) RC_ASSERT(relative_error(device[part], cpu[part]) < 1e-3);
  }));
}

// New memory holds huge numbers, so that a read of what was never written shows every time.
class EnginesInBf16 : public testing::Test {
 protected:
  void SetUp() override {
    if (engine_named("tuned").obstacle({}, {.precision = Precision::kBf16}))
      GTEST_SKIP() << "no bf16 in this instruction set";
    mallopt(M_PERTURB, 0x80);
  }
  void TearDown() override { mallopt(M_PERTURB, 0); }
};

// In bf16 a few ReLUs and maxima fall the other way, so the yardstick is how far torch's own bf16 is from fp32. In a
// tiny graph one such fall can move the gradient by a quarter, so a few graphs may miss it.
TEST_F(EnginesInBf16, AgreeOnRandomGraphs) {
  int checks = 0;
  int misses = 0;
  EXPECT_TRUE(rc::check([&] {
    const Graph graph = RandomGraph().graph;
    EngineSettings settings{.mode = pick(0, 2) == 0 ? Mode::kInfer : Mode::kTrain,
                            .threads = pick(1, 3),
                            .optimizer = {.learning_rate = 0}};
    const auto exact = run("torch", graph, settings);
    settings.precision = Precision::kBf16;
    const auto tuned = run("tuned", graph, settings);
    const auto torch = run("torch", graph, settings);
    for (size_t part = 0; part < tuned.size(); ++part) {
      const double error = relative_error(tuned[part], exact[part]);
      const double yardstick = (part == 1 ? 0.15 : 0.02) + 3 * relative_error(torch[part], exact[part]);
      RC_ASSERT(error < 6 * yardstick);
      ++checks;
      misses += error < yardstick ? 0 : 1;
    }
  }));
  EXPECT_LE(misses, checks / 100);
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
        EXPECT_LT(relative_error(run(name, graph, settings)[1], exact[1]), 0.05)
            << name << ", stride " << stride << ", width " << width;
    }
  }
}

}  // namespace
}  // namespace gradmark
