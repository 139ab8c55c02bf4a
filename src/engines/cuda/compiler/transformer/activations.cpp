#include "engines/cuda/compiler/transformer/layers.h"

namespace gradmark::cuda {

void add_gelu(Compiler& c, int id) {
  const int input = c.node(id).inputs[0];
  const Tensor x = c.values[input];
  const Grid grid = c.plan.grid(x);
  const int by_tanh = c.node(id).is(op::Activation::kGeluTanh) ? 1 : 0;
  c.plan.add(launch("gelu", grid, {x, {}, c.output_for(id), {}}, by_tanh));
  c.on_backward(id, [=, &c] {
    const bool sums =
        c.readers[input].size() == 1 && c.node(input).is<op::Linear>() && c.node(input).parameters.size() > 1;
    const Tensor partials = sums ? c.partial_sums_for(grid) : Tensor();
    const Tensor dx = c.gradient_for(input);
    c.plan.add(launch("gelu", grid, {x, c.gradient(id), dx, partials}, by_tanh));
    if (sums) c.gradient_sums[input] = {partials, grid};
    c.contribute(input, dx);
  });
}

void add_swiglu(Compiler& c, int id) {
  const Node& node = c.node(id);
  const int gate = c.graph.input_of(node).inputs[0];
  const int up = node.inputs[1];
  c.plan.mark(Phase::kForward, {node.inputs[0], id});
  const Grid grid = c.plan.grid(c.values[gate]);
  c.plan.add(launch("swiglu", grid, {c.values[gate], c.values[up], {}, c.output_for(id), {}}));
  c.on_backward(id, [=, &c] {
    const std::array gradients{c.gradient_for(gate), c.gradient_for(up)};
    c.plan.add(launch("swiglu", grid, {c.values[gate], c.values[up], c.gradient(id), gradients[0], gradients[1]}));
    c.contribute(gate, gradients[0]);
    c.contribute(up, gradients[1]);
  });
}

}  // namespace gradmark::cuda
