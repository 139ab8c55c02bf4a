#include "engines/cuda/compiler/transformer/layers.h"

namespace gradmark::cuda {
namespace {

void add_residual(Compiler& c, int id) {
  const std::vector<int>& inputs = c.node(id).inputs;
  const Tensor y = c.output_for(id);
  c.plan.add(launch("sum", c.plan.grid(y), {c.widest(inputs[0]), c.widest(inputs[1]), {}, {}, y}));
  c.on_backward(id, [&c, id, inputs] {
    const Tensor dy = c.gradient(id);
    for (const int input : inputs) c.contribute(input, dy);
  });
}

// A feature map is channels-last, so its pixels are tokens already. The reshape and the transpose then move nothing.
void add_patches(Compiler& c, int id) {
  const int map = c.graph.input_of(c.node(id)).inputs[0];
  c.values[id] = c.values[map];
  c.on_backward(id, [&c, id, map] { c.contribute(map, c.dense(c.gradient(id), c.type)); });
}

void add_transpose(Compiler& c, int id) {
  const auto turn = [&c](const Tensor& from, int to_node, const Tensor& to) {
    const Shape& shape = c.node(to_node).shape;
    transpose(c, shape[0], static_cast<int>(shape[2]), static_cast<int>(shape[1]), c.dense(from), to);
    return to;
  };
  const int input = c.node(id).inputs[0];
  turn(c.values[input], id, c.output_for(id));
  c.on_backward(id, [&c, id, input, turn] {
    c.contribute(input, turn(c.gradient(id), input, c.matrix_for(input, c.type_of(input))));
  });
}

// Some positions of a dense sequence, with a row for each sample.
Tensor positions_of(const Tensor& sequence, int64_t samples, int64_t first, int64_t count) {
  return sequence.part(0, samples, static_cast<int>(sequence.count() / samples))
      .columns(static_cast<int>(first * sequence.channels), static_cast<int>(count * sequence.channels));
}

void add_joined(Compiler& c, int id) {
  const auto for_parts = [&c, id](const Tensor& whole, const std::function<void(int, const Tensor&)>& use) {
    for (int64_t first = 0; const int part : c.node(id).inputs) {
      const Shape& shape = c.node(part).shape;
      use(part, positions_of(whole, shape[0], first, shape[1]));
      first += shape[1];
    }
  };
  for_parts(c.output_for(id), [&](int part, const Tensor& place) {
    c.copy(c.dense(c.values[part]).part(0, place.rows, place.channels), place);
  });
  c.on_backward(id, [&c, id, for_parts] {
    for_parts(c.dense(c.gradient(id)), [&](int part, const Tensor& place) {
      const Tensor dx = c.matrix_for(part, c.type_of(part));
      c.copy(place, dx.part(0, place.rows, place.channels));
      c.contribute(part, dx);
    });
  });
}

void add_one_position(Compiler& c, int id) {
  const int input = c.node(id).inputs[0];
  const Shape& shape = c.node(input).shape;
  const int64_t position = std::get<op::Summarize>(c.node(id).operation) == op::Summarize::kFirst ? 0 : shape[1] - 1;
  c.copy(positions_of(c.dense(c.values[input]), shape[0], position, 1), c.output_for(id));
  c.on_backward(id, [&c, id, input, position, samples = shape[0]] {
    const Tensor dx = c.matrix_for(input, c.type_of(input));
    c.clear(dx);
    c.copy(c.gradient(id), positions_of(dx, samples, position, 1));
    c.contribute(input, dx);
  });
}

}  // namespace

bool add_transformer_layer(Compiler& c, int id) {
  const Node& node = c.node(id);
  const auto is_sequence = [](const Node& one) { return one.shape.size() == 3; };
  if (node.is<op::Linear>() && std::ranges::any_of(c.graph.nodes, is_sequence)) {
    add_linear(c, id);
  } else if (node.is<op::Summarize>()) {
    add_one_position(c, id);
  } else if (!is_sequence(node) || (node.is<op::Dropout>() && !is_left_to_norm(c, id))) {
    return false;
  } else if (node.is<op::LayerNorm>()) {
    add_layer_norm(c, id);
  } else if (node.is<op::Attention>()) {
    add_attention(c, id);
  } else if (node.is<op::Multiply>()) {
    add_swiglu(c, id);
  } else if (node.is<op::Activation>() && !node.is(op::Activation::kSilu)) {
    add_gelu(c, id);
  } else if (node.is<op::Embedding, op::Positions, op::Learned>()) {
    add_table(c, id);
  } else if (node.is<op::Concat>()) {
    add_joined(c, id);
  } else if (node.is<op::Transpose>()) {
    c.graph.input_of(node).is<op::Reshape>() ? add_patches(c, id) : add_transpose(c, id);
  } else if (node.is<op::Add>() && !is_left_to_norm(c, id)) {
    add_residual(c, id);
  }
  // The others are done by their readers.
  return true;
}

}  // namespace gradmark::cuda
