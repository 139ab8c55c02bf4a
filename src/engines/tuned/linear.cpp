#include "engines/tuned/layers.h"

namespace gradmark::tuned {

void add_linear(Compiler& c, int id) {
  Plan& plan = c.plan;
  const Node& node = c.node(id);
  const int input = node.inputs[0];
  const Shape& weight_shape = c.graph.parameters[node.parameters[0]].shape;
  const Layout any_weight = any_layout(weight_shape, plan.type());
  const Layout bias_layout = plain_layout({node.shape[1]});
  const Tensor x = plan.as(c.values[input], plain_layout(c.node(input).shape, plan.type()));
  const Tensor y = c.values[id] = plan.temporary(plain_layout(node.shape, plan.type()));
  const dnnl::inner_product_forward::primitive_desc forward(
      plan.engine(), c.training ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference, x.layout,
      any_weight, bias_layout, y.layout, Plan::attributes());
  const auto add_forward = [&](const Tensor& weight, const Tensor& bias) {
    plan.add(forward, {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, y}});
  };

  if (!c.training) {
    const Tensor weight = plan.persistent(forward.weights_desc());
    const Tensor bias = plan.persistent(bias_layout);
    plan.on_allocation([&c, &node, weight, bias] {
      c.plan.write(c.weights(c.graph.parameters[node.parameters[0]]), weight);
      c.plan.write(c.weights(c.graph.parameters[node.parameters[1]]), bias);
    });
    return add_forward(weight, bias);
  }

  const dnnl::inner_product_backward_weights::primitive_desc for_weights(
      plan.engine(), x.layout, any_layout(weight_shape, Type::f32), bias_layout, y.layout, forward, Plan::attributes());
  const Parameters::Entry weight = c.parameters.declare(node.parameters[0], for_weights.diff_weights_desc());
  const Parameters::Entry bias = c.parameters.declare(node.parameters[1], bias_layout);
  add_forward(plan.as(weight.value, forward.weights_desc()), bias.value);

  c.on_backward(id, [=, &c, &plan] {
    const Tensor dy = plan.as(c.gradient(id), y.layout);
    plan.add(for_weights, {{DNNL_ARG_SRC, x},
                           {DNNL_ARG_DIFF_DST, dy},
                           {DNNL_ARG_DIFF_WEIGHTS, weight.gradient},
                           {DNNL_ARG_DIFF_BIAS, bias.gradient}});
    if (!c.node(input).needs_gradient) return;
    const Tensor dx = plan.temporary(x.layout);
    const dnnl::inner_product_backward_data::primitive_desc for_data(plan.engine(), dx.layout, any_weight, dy.layout,
                                                                     forward, Plan::attributes());
    plan.add(for_data, {{DNNL_ARG_DIFF_DST, dy},
                        {DNNL_ARG_WEIGHTS, plan.as(weight.value, for_data.weights_desc())},
                        {DNNL_ARG_DIFF_SRC, dx}});
    c.contribute(input, dx);
  });
}

}  // namespace gradmark::tuned
