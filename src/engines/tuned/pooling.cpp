#include "engines/tuned/layers.h"

namespace gradmark::tuned {

void add_pooling(Compiler& c, int id) {
  Plan& plan = c.plan;
  const Node& node = c.node(id);
  const int input = node.inputs[0];
  const Tensor x = plan.as_blocked(c.values[input]);
  const Shape& from = c.node(input).shape;

  const auto* pool = std::get_if<op::MaxPool>(&node.operation);
  const auto algorithm = pool != nullptr ? dnnl::algorithm::pooling_max : dnnl::algorithm::pooling_avg_exclude_padding;
  const Shape kernel = pool != nullptr ? Shape(2, pool->kernel) : Shape{from[2], from[3]};
  const Shape strides(2, pool != nullptr ? pool->stride : 1);
  const Shape padding(2, pool != nullptr ? pool->padding : 0);
  const Shape dilation(2, 0);
  // Blocked [N, C] has the same bytes as blocked [N, C, 1, 1].
  Shape to = node.shape;
  to.resize(4, 1);

  const Tensor y = plan.temporary(plan.blocked_layout(to));
  const dnnl::pooling_forward::primitive_desc forward(
      plan.engine(), c.training ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference, algorithm,
      x.layout, y.layout, strides, kernel, dilation, padding, padding, Plan::attributes());
  const Tensor winners = forward.workspace_desc().get_size() > 0 ? plan.temporary(forward.workspace_desc()) : Tensor();
  plan.add(forward, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}, {DNNL_ARG_WORKSPACE, winners}});
  c.values[id] = {y.buffer, plan.blocked_layout(node.shape)};

  c.on_backward(id, [=, &c, &plan] {
    const Tensor dy{c.gradient(id).buffer, y.layout};
    const Tensor dx = plan.temporary(x.layout);
    plan.add(dnnl::pooling_backward::primitive_desc(plan.engine(), algorithm, dx.layout, dy.layout, strides, kernel,
                                                    dilation, padding, padding, forward, Plan::attributes()),
             {{DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dx}, {DNNL_ARG_WORKSPACE, winners}});
    c.contribute(input, dx);
  });
}

}  // namespace gradmark::tuned
