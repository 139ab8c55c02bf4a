#include "engines/cuda/compiler/layers.h"

namespace gradmark::cuda {

// The forward pass writes the gradient too.
void add_cross_entropy(Compiler& c, int id) {
  const Node& node = c.node(id);
  const int input = node.inputs[0];
  const int classes = c.values[input].channels;
  // A transformer's head has asked for it in the logits' own place, padding and all.
  const Tensor place = c.gradient_for(input);
  const Tensor gradient = place.part(0, place.rows, place.pitch);
  const Tensor logits = place.starts_as(c.values[input]) ? gradient : c.values[input];
  c.losses = c.plan.temporary(DType::kFp32, logits.rows, 1);
  c.loss_factor = 1 / static_cast<float>(logits.rows);
  c.plan.add(launch("cross_entropy", c.plan.row_grid(logits.rows, logits.channels),
                    {c.scaling_state, logits, c.input(node.inputs[1], logits.rows, 1), c.losses, gradient}, classes,
                    c.loss_factor * c.settings.gradient_scale()));
  c.contribute(input, place);
}

void add_dot(Compiler& c, int id) {
  const Node& node = c.node(id);
  const Tensor x = c.values[node.inputs[0]];
  const Tensor direction = c.matrix_for(node.inputs[0], DType::kFp32);
  to_channels_last(c, c.graph.input_of(node).shape, c.input(node.inputs[1], x.rows, x.channels), direction);
  const Grid grid = c.plan.grid(x);
  const Tensor gradient = c.plan.like(x);
  c.losses = c.plan.temporary(DType::kFp32, grid.tiling.chunks, x.channels);
  c.plan.add(launch("dot", grid, {c.scaling_state, x, direction, c.losses, gradient}, c.settings.gradient_scale()));
  c.contribute(node.inputs[0], gradient);
}

}  // namespace gradmark::cuda
