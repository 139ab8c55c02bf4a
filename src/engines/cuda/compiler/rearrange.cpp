#include "engines/cuda/compiler/layers.h"

namespace gradmark::cuda {

void transpose(Compiler& c, int64_t samples, int a, int b, const Tensor& from, const Tensor& to) {
  const Tensor y = to.part(0, samples * b, a);
  c.plan.add(launch("transpose", c.plan.grid(y.rows, a, /*width=*/1), {from.part(0, samples * a, b), y}));
}

void to_row_major(Compiler& c, const Shape& shape, const Tensor& from, const Tensor& to) {
  if (shape.size() == 3) return c.copy(from, to);
  transpose(c, shape[0], pixels_of(shape), channels_of(shape), c.dense(from), to);
}

void to_channels_last(Compiler& c, const Shape& shape, const Tensor& from, const Tensor& to) {
  if (shape.size() == 3) return c.copy(from, to);
  transpose(c, shape[0], channels_of(shape), pixels_of(shape), from, to);
}

// Most parts have been written in place, and read their gradients in place.
void add_concat(Compiler& c, int id) {
  const auto for_parts = [&c, id](const Tensor& whole, const std::function<void(int, const Tensor&)>& use) {
    int first = 0;
    for (const int part : c.node(id).inputs) {
      const int channels = channels_of(c.node(part).shape);
      use(part, whole.columns(first, channels));
      first += channels;
    }
  };
  for_parts(c.output_for(id), [&](int part, const Tensor& place) {
    if (!c.values[part].starts_as(place)) c.copy(c.values[part], place);
  });
  c.on_backward(id, [&c, id, for_parts] {
    for_parts(c.gradient(id), [&](int part, const Tensor& place) {
      if (c.node(part).needs_gradient) c.contribute(part, c.is_aligned_concat(id) ? place : c.dense(place));
    });
  });
}

void add_flatten(Compiler& c, int id) {
  const int input = c.node(id).inputs[0];
  c.values[id] = c.matrix_for(id, c.type);
  to_row_major(c, c.node(input).shape, c.values[input], c.values[id]);
  c.on_backward(id, [&c, id, input] {
    const Tensor dx = c.matrix_for(input, c.type);
    to_channels_last(c, c.node(input).shape, c.dense(c.gradient(id)), dx);
    c.contribute(input, dx);
  });
}

}  // namespace gradmark::cuda
