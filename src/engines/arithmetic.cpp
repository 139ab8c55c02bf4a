#include "engines/arithmetic.h"

#include <cmath>

#include "base/math/random.h"
#include "engines/calibration.h"
#include "engines/registry.h"
#include "graph/builder.h"

namespace gradmark {
namespace {

Graph small_network(int batch, int side) {
  Graph graph;
  const Builder b(graph);
  const auto conv_bn = [&](const char* name, const Value& x, op::Conv conv) {
    return b.scope(name).scope("bn").batch_norm(b.scope(name).conv(x, conv));
  };
  Value x = b.normalize(b.input(DType::kUint8, {batch, side, side, 3}), {{128, 128, 128}, {64, 64, 64}});
  x = b.max_pool(b.relu(conv_bn("stem", x, {.channels = 32, .kernel = 7, .stride = 2})),
                 {.kernel = 3, .stride = 2, .padding = 1});
  const Value y = conv_bn("2", b.relu(conv_bn("1", x, {.channels = 32, .kernel = 3})), {.channels = 64, .kernel = 1});
  x = b.relu(b.add(y, conv_bn("shortcut", x, {.channels = 64, .kernel = 1})));
  b.classify(b.scope("fc").linear(b.global_average_pool(x), 10));
  return graph;
}

// The output in inference; in training, how far two updates moved the weights.
std::vector<float> effect_of(const Engine& engine, EngineSettings settings, const Graph& graph, const Inputs& inputs) {
  constexpr int kMostSteps = 30;
  Weights weights = random_weights(0);
  calibrate(settings, weights, graph, inputs);
  const auto workload = engine.load(settings, weights)->workload(graph);
  for (int step = 0, updates = 0; updates < 2 && step < kMostSteps; ++step)
    updates += workload->step(inputs).skipped ? 0 : 1;
  if (settings.mode != Mode::kTrain) {
    const std::span output = workload->output();
    return {output.begin(), output.end()};
  }
  std::vector<float> moves;
  for (int index = 0; index < std::ssize(graph.parameters); ++index) {
    if (!graph.parameters[index].trainable) continue;
    std::ranges::transform(workload->parameter(index), weights(graph.parameters[index]), std::back_inserter(moves),
                           std::minus());
  }
  return moves;
}

}  // namespace

Deviation check_convolution(const Engine& engine, EngineSettings settings) {
  constexpr int64_t kChannels = 32;
  constexpr int64_t kSide = 16;
  constexpr int64_t kPixels = kSide * kSide;
  settings = settings.alone();
  Graph graph;
  const Builder b(graph);
  b.minimize_dot(b.conv(b.learned({1, kChannels, kSide, kSide}), {.channels = kChannels, .kernel = 3}));
  Weights weights = random_weights(0);
  const std::vector<float> x = weights(graph.parameters[0]);
  const std::vector<float> w = weights(graph.parameters[1]);
  // Small enough not to overflow fp16 when the loss is scaled.
  const std::vector<float> dy = weights({.name = "dy", .shape = {kChannels, kPixels}, .spread = 1e-3F});

  std::vector<double> y(dy.size());
  std::vector<double> dw(w.size());
  for (int64_t tap = 0; tap < std::ssize(w); ++tap) {
    const int64_t out = tap / 9 / kChannels;
    const int64_t in = tap / 9 % kChannels;
    for (int64_t pixel = 0; pixel < kPixels; ++pixel) {
      const int64_t row = pixel / kSide + tap / 3 % 3 - 1;
      const int64_t column = pixel % kSide + tap % 3 - 1;
      if (row < 0 || column < 0 || row >= kSide || column >= kSide) continue;
      const double value = x[in * kPixels + row * kSide + column];
      y[out * kPixels + pixel] += value * w[tap];
      dw[tap] += value * dy[out * kPixels + pixel];
    }
  }

  const Inputs inputs{std::as_bytes(std::span(dy))};
  calibrate(settings, weights, graph, inputs);
  const auto workload = engine.load(settings, weights)->workload(graph);
  workload->step(inputs);
  double error = relative_error(workload->output(), y);
  if (settings.mode == Mode::kTrain) error = std::max(error, relative_error(workload->gradient(1), dw));
  // That of fp32 is below tf32's rounding, so a library that lowers the precision by itself is caught too.
  return {"a convolution", error, settings.precision == Precision::kFp32 ? 1e-4 : 3e-2};
}

Deviation check_network(const Engine& engine, EngineSettings settings) {
  constexpr int kBatch = 8;
  constexpr int kSide = 64;
  settings = settings.alone();
  const Graph graph = small_network(kBatch, kSide);
  Random random{0};
  std::vector<uint8_t> pixels(size_t{3} * kBatch * kSide * kSide);
  std::vector<int64_t> labels(kBatch);
  // Each image has a brightness of its own, or all would pool to the same features.
  for (size_t i = 0; i < pixels.size(); ++i)
    pixels[i] = random.below(100) + 150 * (i * kBatch / pixels.size()) / kBatch;
  for (int64_t& label : labels) label = random.below(10);
  const Inputs inputs{std::as_bytes(std::span(pixels)), std::as_bytes(std::span(labels))};

  const std::vector<float> expected =
      effect_of(engine_named(kReferenceEngine), {.mode = settings.mode, .threads = settings.threads}, graph, inputs);
  const double error = relative_error(effect_of(engine, settings, graph, inputs), expected);
  // Rounding turns a few ReLUs and maxima the other way, which gradients feel much more than outputs do.
  const double limit =
      (settings.precision == Precision::kFp32 ? 1e-3 : 3e-2) * (settings.mode == Mode::kTrain ? 10 : 1);
  return {"a small network", error, limit};
}

}  // namespace gradmark
