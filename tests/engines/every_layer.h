#pragma once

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

}  // namespace gradmark
