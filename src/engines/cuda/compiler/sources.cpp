#include <fmt/format.h>

#include <algorithm>

#include "engines/cuda/compiler/layers.h"

namespace gradmark::cuda {
namespace {

// cuDNN's fast first layers want pixels of four channels.
constexpr int kPaddedChannels = 4;

bool is_stem_input(const Compiler& c, int id) {
  return channels_of(c.node(id).shape) == 3 && id != c.graph.output &&
         std::ranges::all_of(c.readers[id], [&](int reader) {
           const auto* conv = std::get_if<op::Conv>(&c.node(reader).operation);
           return conv != nullptr && conv->groups == 1;
         });
}

}  // namespace

void add_normalize(Compiler& c, int id) {
  const Node& node = c.node(id);
  const Tensor bytes = c.input(node.inputs[0], rows_of(node.shape), channels_of(node.shape));
  const bool pads = is_stem_input(c, id);
  if (pads) c.values[id] = c.plan.temporary(c.type, bytes.rows, kPaddedChannels);
  const Tensor y = c.output_for(id);
  const auto table = [normalize = std::get<op::Normalize>(node.operation), channels = y.channels] {
    std::vector<float> values(2 * channels);
    for (size_t i = 0; i < normalize.mean.size(); ++i) {
      values[i] = 1 / normalize.deviation[i];
      values[channels + i] = -normalize.mean[i] * values[i];
    }
    return values;
  };
  const Grid grid = pads ? c.plan.grid(y.rows, y.channels, kPaddedChannels) : c.plan.grid(y);
  c.plan.add(
      launch("normalize", grid, {bytes, c.row_constant(id, "table", 2 * y.channels, table).part(0, 2, y.channels), y}));
}

void add_learned(Compiler& c, int id) {
  const Node& node = c.node(id);
  const int index = node.parameters[0];
  const Tensor y = c.output_for(id);
  if (!c.training) {
    const auto values = [graph = &c.graph, weights = &c.weights, index] {
      return weights->tensor(graph->parameters[index]);
    };
    return c.copy(
        c.plan.constant({{}, DType::kFp32, y.rows, y.channels}, fmt::format("{} value", id), node.shape, values), y);
  }
  const Trained trained = c.parameters.declare(index, y.rows, y.channels);
  c.copy(trained.value, y);
  c.on_backward(id, [&c, id, trained] { c.copy(c.gradient(id), trained.gradient); });
}

}  // namespace gradmark::cuda
