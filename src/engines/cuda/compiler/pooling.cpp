#include "engines/cuda/compiler/layers.h"

namespace gradmark::cuda {
namespace {

kernels::Pool pool_of(const Compiler& c, int id, int kernel, int stride, int padding) {
  const Shape& in = c.graph.input_of(c.node(id)).shape;
  const Shape& out = c.node(id).shape;
  return {static_cast<int>(in[2]),
          static_cast<int>(in[3]),
          static_cast<int>(out[2]),
          static_cast<int>(out[3]),
          kernel,
          stride,
          padding};
}

kernels::Pool max_pool_of(const Compiler& c, int id) {
  const auto& pool = std::get<op::MaxPool>(c.node(id).operation);
  return pool_of(c, id, pool.kernel, pool.stride, pool.padding);
}

}  // namespace

Tensor add_max_pool_forward(Compiler& c, int id, const Tensor& x, const Tensor& statistics) {
  const Tensor y = c.output_for(id);
  const Tensor places = c.training && c.node(id).needs_gradient ? c.matrix_for(id, DType::kUint8) : Tensor();
  c.plan.add(launch("max_pool", c.plan.grid(y), {x, statistics, y, places}, max_pool_of(c, id)));
  return places;
}

Tensor add_max_pool_backward(Compiler& c, int id, const Tensor& places) {
  const Tensor dx = c.matrix_for(c.node(id).inputs[0], c.type);
  c.plan.add(launch("max_pool_backward", c.plan.grid(dx), {c.gradient(id), places, dx}, max_pool_of(c, id)));
  return dx;
}

void add_max_pool(Compiler& c, int id) {
  const int input = c.node(id).inputs[0];
  const Tensor places = add_max_pool_forward(c, id, c.values[input], {});
  c.on_backward(id, [&c, id, input, places] { c.contribute(input, add_max_pool_backward(c, id, places)); });
}

void add_average_pool(Compiler& c, int id) {
  const int input = c.node(id).inputs[0];
  const auto pass = [&c, id](const Tensor& from, const Tensor& to, int is_backward) {
    const auto& pool = std::get<op::AveragePool>(c.node(id).operation);
    c.plan.add(launch("average_pool", c.plan.grid(to), {from, to}, pool_of(c, id, pool.kernel, 1, pool.kernel / 2),
                      pool.counts_padding ? 1 : 0, is_backward));
    return to;
  };
  pass(c.values[input], c.output_for(id), 0);
  c.on_backward(id, [&c, id, input, pass] { c.contribute(input, pass(c.gradient(id), c.matrix_for(id, c.type), 1)); });
}

void add_global_average_pool(Compiler& c, int id) {
  const int input = c.node(id).inputs[0];
  const Tensor y = c.output_for(id);
  const int pixels = pixels_of(c.node(input).shape);
  const kernels::PerSample mean{pixels, 1 / static_cast<float>(pixels)};
  c.plan.add(launch("sum_per_sample", single_chunk(c.plan.grid(y.part(0, pixels, y.channels)), y.rows),
                    {c.values[input], {}, y}, mean));
  c.on_backward(id, [&c, id, input, mean] {
    const Tensor dx = c.matrix_for(input, c.type);
    c.plan.add(launch("scale_per_sample", c.plan.grid(dx), {{}, c.gradient(id), dx}, mean));
    c.contribute(input, dx);
  });
}

}  // namespace gradmark::cuda
