#include "engines/cpu/layers.h"

namespace gradmark::cpu {
namespace {

struct PoolWindow {
  dnnl::algorithm algorithm = dnnl::algorithm::pooling_avg_exclude_padding;
  Shape kernel;
  int stride = 1;
  int padding = 0;
};

PoolWindow window_of(const Node& node, const Shape& from) {
  if (const auto* pool = std::get_if<op::MaxPool>(&node.operation))
    return {dnnl::algorithm::pooling_max, Shape(2, pool->kernel), pool->stride, pool->padding};
  const auto* pool = std::get_if<op::AveragePool>(&node.operation);
  if (pool == nullptr) return {.kernel = {from[2], from[3]}};
  PoolWindow window{.kernel = Shape(2, pool->kernel), .padding = pool->kernel / 2};
  if (pool->counts_padding) window.algorithm = dnnl::algorithm::pooling_avg_include_padding;
  return window;
}

// How oneDNN wants a window.
struct PoolShape {
  PoolShape(const Compiler& c, int id) : window(window_of(c.node(id), c.graph.input_of(c.node(id)).shape)) {
    const Shape& from = c.graph.input_of(c.node(id)).shape;
    // Blocked [N, C] has the same bytes as blocked [N, C, 1, 1].
    (to = c.node(id).shape).resize(4, 1);
    for (size_t axis = 0; axis < 2; ++axis)
      after[axis] = std::max(
          after[axis], (to[2 + axis] - 1) * window.stride + window.kernel[axis] - from[2 + axis] - window.padding);
  }

  dnnl::pooling_forward::primitive_desc forward(const Compiler& c, const Tensor& x, const Tensor& y) const {
    return {c.plan.engine(),
            c.training ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference,
            window.algorithm,
            x.layout,
            y.layout,
            strides,
            window.kernel,
            dilation,
            before,
            after,
            Plan::attributes()};
  }

  PoolWindow window;
  Shape to;
  Shape strides = Shape(2, window.stride);
  Shape dilation = Shape(2, 0);
  Shape before = Shape(2, window.padding);
  Shape after = before;
};

}  // namespace

void add_pool_forward(Compiler& c, int id, const Tensor& x, const Tensor& y) {
  c.plan.add(PoolShape(c, id).forward(c, x, y), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
}

void add_pooling(Compiler& c, int id) {
  Plan& plan = c.plan;
  const Node& node = c.node(id);
  const int input = node.inputs[0];
  const Tensor x = plan.as_blocked(c.values[input]);
  const PoolShape pool(c, id);
  const Tensor y = plan.temporary(plan.blocked_layout(pool.to));
  const dnnl::pooling_forward::primitive_desc forward = pool.forward(c, x, y);
  const Tensor winners = forward.workspace_desc().get_size() > 0 ? plan.temporary(forward.workspace_desc()) : Tensor();
  plan.add(forward, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}, {DNNL_ARG_WORKSPACE, winners}});
  c.values[id] = {y.buffer, plan.blocked_layout(node.shape)};

  c.on_backward(id, [=, &c, &plan] {
    const Tensor dy{c.gradient(id).buffer, y.layout};
    const Tensor dx = plan.temporary(x.layout);
    plan.add(dnnl::pooling_backward::primitive_desc(plan.engine(), pool.window.algorithm, dx.layout, dy.layout,
                                                    pool.strides, pool.window.kernel, pool.dilation, pool.before,
                                                    pool.after, forward, Plan::attributes()),
             {{DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dx}, {DNNL_ARG_WORKSPACE, winners}});
    c.contribute(input, dx);
  });
}

}  // namespace gradmark::cpu
