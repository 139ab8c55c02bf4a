#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engines/cuda/compiler/transformer/layers.h"
#include "graph/rotary.h"

namespace gradmark::cuda {
namespace {

Tensor add_rotary(Compiler& c, int id, float direction, const Tensor& x, const Tensor& y) {
  const auto& attention = std::get<op::Attention>(c.node(id).operation);
  const kernels::Rotary constants{static_cast<int>(attention.frequencies.size()), static_cast<int>(c.node(id).shape[1]),
                                  direction};
  const Tensor size{{}, DType::kFp32, constants.positions, 2 * constants.half};
  // The layers share one.
  const Tensor table =
      c.plan.constant(size, fmt::format("rotary {} {}", size.rows, attention.frequencies), {size.rows, size.channels},
                      [attention, positions = size.rows] { return rotary_table(attention, positions); });
  c.plan.add(launch("rotary", c.plan.grid(x.rows, x.channels / 2, c.plan.width_for(constants.half)), {table, x, y},
                    constants));
  return y;
}

}  // namespace

void add_attention(Compiler& c, int id) {
  const Node* node = &c.node(id);
  const int width = channels_of(node->shape);
  Attend call{std::get<op::Attention>(node->operation), node->shape[0], c.training};
  const bool is_packed = node->inputs.size() == 1;
  const auto is_turned = [rotates = !call.attention.frequencies.empty()](int part) { return rotates && part < 2; };
  for (int part = 0; part < 3; ++part) {
    const int input = node->inputs[is_packed ? 0 : part];
    Tensor x = c.values[input].type == c.type ? c.values[input] : c.dense(c.values[input], c.type);
    if (is_packed) x = x.columns(part * width, width);
    const bool is_own =
        c.readers[input].size() == 1 && input != c.graph.output && c.node(input).is<op::Linear, op::LayerNorm>();
    call.parts.at(part) = is_turned(part) ? add_rotary(c, id, 1, x, is_own ? x : c.plan.like(x)) : x;
  }
  c.values[id] = call.output = c.plan.borrowed(c.type, rows_of(node->shape), width);
  c.plan.add(call);

  c.on_backward(id, [=, &c] {
    AttendBackward backward{call, c.dense(c.gradient(id), c.type)};
    for (int part = 0; part < 3; ++part)
      backward.gradients.at(part) = c.plan.borrowed(c.type, call.output.rows, call.parts.at(part).channels);
    c.plan.add(backward);
    const Tensor packed = is_packed ? c.gradient_for(node->inputs[0]) : Tensor();
    for (int part = 0; part < 3; ++part) {
      const Tensor& gradient = backward.gradients.at(part);
      if (is_packed) {
        c.copy(gradient, packed.columns(part * width, width));
      } else {
        const int input = node->inputs[part];
        c.contribute(input, is_turned(part) ? add_rotary(c, id, -1, gradient, c.gradient_for(input)) : gradient);
      }
    }
    if (is_packed) c.contribute(node->inputs[0], packed);
  });
}

}  // namespace gradmark::cuda
