#pragma once

#include <cmath>

#include "graph/builder.h"

namespace gradmark {

// A small classifier whose training takes each of the CUDA engine's kernels that a classifier can.
inline Graph classifier_with_every_layer(int batch, int side, float dropout = 0) {
  Graph graph;
  const Builder b(graph);
  const auto conv_bn = [&](const char* name, const Value& x, op::Conv conv) {
    return b.scope(name).scope("bn").batch_norm(b.scope(name).conv(x, conv));
  };
  Value x = b.normalize(b.input(DType::kUint8, {batch, side, side, 3}), {{128, 128, 128}, {64, 64, 64}});
  x = b.scope("pool").max_pool(b.relu(conv_bn("stem", x, {32, 3})), {3, 2, 1});
  const Value factors = b.activate(b.scope("se").linear(b.global_average_pool(x), 32), op::Activation::kSigmoid);
  x = b.relu(b.add(conv_bn("block", b.multiply(x, factors), {32, 3}), x));
  const Value left = b.relu(b.scope("left").conv(x, {.channels = 16, .bias = true}));
  x = b.concat(
      {left, b.activate(conv_bn("right", b.average_pool(x, {.counts_padding = false}), {16}), op::Activation::kRelu6)});
  x = b.flatten(b.scope("last").conv(x, {.channels = 16, .kernel = 3, .stride = 2}));
  b.classify(b.scope("fc").linear(b.dropout(x, dropout), 10));
  return graph;
}

// The same for a transformer: a layer of GPT-2's kind and one of Qwen3's. A head is a quarter of the width.
inline Graph transformer_with_every_layer(int batch, int length, int width, float dropout = 0) {
  constexpr int kWords = 75;
  Graph graph;
  const Builder b = Builder(graph).with(&Builder::Style::spread, 1.5F / std::sqrt(static_cast<float>(width)));
  Value x = b.scope("words").embedding(b.indices(kWords, {batch, length}), kWords, width);
  x = b.scope("places").add_positions(x, "weight", length + 1);
  Value y = b.scope("qkv").linear(b.scope("norm1").layer_norm(x, {}), {.features = 3 * width, .transposed = true});
  y = b.scope("fc").linear(b.scope("attention1").attention({y}, {.heads = 4, .causal = true}), 2 * width);
  y = b.scope("proj").linear(b.scope("gelu").activate(y, op::Activation::kGeluTanh), width);
  x = b.scope("norm2").layer_norm(b.scope("sum1").add(b.dropout(y, dropout), x), {});

  const auto project = [&](const char* name, const Value& from, int features) {
    return b.scope(name).linear(from, {.features = features, .bias = false});
  };
  const std::vector parts{b.scope("q_norm").layer_norm(project("q", x, width), {.rms = true, .heads = 4}),
                          project("k", x, width / 2), project("v", x, width / 2)};
  y = b.scope("attention2").attention(parts, {4, 2, /*causal=*/true, /*dropout=*/0, std::vector(width / 8, 0.7F)});
  x = b.scope("sum2").add(project("o", y, width), x);
  y = b.scope("norm3").layer_norm(x, {.rms = true});
  const Value gate = b.activate(project("gate", y, 2 * width), op::Activation::kSilu);
  x = b.scope("sum3").add(project("down", b.scope("swiglu").multiply(gate, project("up", y, 2 * width)), width), x);
  b.classify(project("words", x, kWords));
  return graph;
}

}  // namespace gradmark
