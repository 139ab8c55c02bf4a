#include "engines/cuda/compiler/layers.h"

namespace gradmark::cuda {

void add_sigmoid(Compiler& c, int id) {
  const int input = c.node(id).inputs[0];
  const Tensor x = c.values[input];
  c.plan.add(launch("sigmoid", c.plan.grid(x), {x, {}, c.output_for(id)}));
  c.on_backward(id, [&c, id, input, x] {
    const Tensor dx = c.plan.like(x);
    c.plan.add(launch("sigmoid", c.plan.grid(x), {x, c.gradient(id), dx}));
    c.contribute(input, dx);
  });
}

kernels::Dropout dropout_of(const Compiler& c, int id) {
  const uint64_t seed = Random{c.settings.seed, static_cast<uint64_t>(id)}.next();
  return {static_cast<unsigned>(seed), static_cast<unsigned>(seed >> 32),
          std::get<op::Dropout>(c.node(id).operation).rate};
}

void add_dropout(Compiler& c, int id) {
  const int input = c.node(id).inputs[0];
  if (!c.training) {
    c.values[id] = c.values[input];
    return;
  }
  const auto drop = [&c, constants = dropout_of(c, id)](const Tensor& from, const Tensor& to) {
    c.plan.add(launch("dropout", c.plan.grid(to), {c.state, from, to}, constants));
    return to;
  };
  drop(c.widest(input), c.output_for(id));
  c.on_backward(id,
                [&c, id, input, drop] { c.contribute(input, drop(c.gradient(id), c.matrix_for(id, c.type_of(id)))); });
}

void add_channel_scale(Compiler& c, int id) {
  const Node* node = &c.node(id);
  const Tensor x = c.values[node->inputs[0]];
  const Tensor scales = c.values[node->inputs[1]];
  const kernels::PerSample each{pixels_of(node->shape)};
  c.plan.add(launch("scale_per_sample", c.plan.grid(x), {x, scales, c.output_for(id)}, each));
  c.on_backward(id, [&c, id, node, x, scales, each] {
    const Tensor dy = c.gradient(id);
    const Tensor dx = c.plan.like(x);
    const Tensor scales_gradient = c.plan.like(scales);
    c.plan.add(launch("sum_per_sample", single_chunk(c.plan.grid(x.part(0, each.pixels, x.channels)), scales.rows),
                      {dy, x, scales_gradient}, each));
    c.plan.add(launch("scale_per_sample", c.plan.grid(x), {dy, scales, dx}, each));
    c.contribute(node->inputs[0], dx);
    c.contribute(node->inputs[1], scales_gradient);
  });
}

}  // namespace gradmark::cuda
