#include "engines/cpu/layers.h"
#include "engines/cpu/plan/isa.h"

// In int8, oneDNN does the convolutions and the pools between them on channels-last bytes. Other layers get fp32.
namespace gradmark::cpu {
namespace {

Layout channels_last(const Shape& shape, Type type) { return {shape, type, dnnl::memory::format_tag::nhwc}; }

// A ReLU's output needs no sign, and so has twice the steps.
Quantized new_quantized(Compiler& c, int id, bool is_unsigned) {
  return {c.plan.temporary(channels_last(c.node(id).shape, is_unsigned ? Type::u8 : Type::s8)),
          c.settings.ranges->at(id) / (is_unsigned ? 255.0F : 127.0F)};
}

void copy_scaled(Plan& plan, const Tensor& from, const Tensor& to, float factor) {
  const Tensor scale = plan.persistent(plain_layout({1}));
  plan.on_allocation([&plan, scale, factor] { *plan.data<float>(scale) = factor; });
  dnnl::primitive_attr attributes = Plan::attributes();
  attributes.set_scales_mask(DNNL_ARG_SRC, 0);
  plan.add(dnnl::reorder::primitive_desc(plan.engine(), from.layout, plan.engine(), to.layout, attributes),
           {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}, {DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC, scale}});
}

bool is_never_negative(const Graph& graph, const Node& node) {
  if (node.is<op::Concat, op::MaxPool, op::AveragePool>())
    return std::ranges::all_of(node.inputs, [&](int id) { return is_never_negative(graph, graph.nodes[id]); });
  return node.is<op::Relu>() || node.is(op::Activation::kRelu6);
}

Quantized quantized(Compiler& c, int id) {
  if (!c.quantized.contains(id)) {
    const Quantized& made = c.quantized[id] = new_quantized(c, id, is_never_negative(c.graph, c.node(id)));
    copy_scaled(c.plan, c.values[id], made.tensor, 1 / made.scale);
  }
  return c.quantized.at(id);
}

// All that it adds up is in units of the output's scale, so that oneDNN has only to round.
void add_int8_convolution(Compiler& c, const FusionGroup& group) {
  Plan& plan = c.plan;
  const Node& node = c.node(group.head);
  const auto& conv = std::get<op::Conv>(node.operation);
  const Quantized x = quantized(c, group.input);
  Quantized y = new_quantized(c, group.output, group.relu);
  dnnl::post_ops after;
  if (group.residual >= 0) {
    // oneDNN adds to what the output holds.
    const Quantized residual = quantized(c, group.residual);
    if (c.readers_left[group.residual] == 1) {
      y.tensor.buffer = residual.tensor.buffer;
    } else {
      plan.copy(residual.tensor, {y.tensor.buffer, residual.tensor.layout});
    }
    after.append_sum(residual.scale / y.scale, 0, residual.tensor.layout.get_data_type());
  }
  if (group.relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes = Plan::attributes();
  attributes.set_post_ops(after);
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, conv.groups > 1 ? 3 : 1);

  const int parameter = node.parameters[0];
  Shape shape = c.graph.parameters[parameter].shape;
  if (conv.groups > 1) {
    shape[0] /= conv.groups;
    shape.insert(shape.begin(), conv.groups);
  }
  const Layout by_channel = plain_layout({conv.channels});
  const dnnl::convolution_forward::primitive_desc description(
      plan.engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, x.tensor.layout,
      any_layout(shape, Type::s8), by_channel, y.tensor.layout, conv.strides(c.graph.input_of(node).shape[3]),
      conv.paddings(), conv.paddings(), attributes);

  // Without VNNI, two products are summed in 16 bits, which full weights would overflow. oneDNN halves them itself
  // only for a signed input.
  const bool limits_pairs = !has_vnni() && x.tensor.layout.get_data_type() == Type::u8;
  const auto quantize = [&c, group, x, limits_pairs] {
    return quantize_weights(c.graph, c.weights, group, x.scale, limits_pairs);
  };
  const Tensor weights = plan.constant(parameter, description.weights_desc(), "int8",
                                       [&plan, quantize](const Tensor& to) { plan.write(quantize().weights, to); });
  const Tensor scales = plan.constant(parameter, by_channel, "int8 scales", [&plan, quantize, y](const Tensor& to) {
    plan.write(times(quantize().scales, 1 / y.scale), to);
  });
  const Tensor bias = plan.constant(parameter, by_channel, "int8 bias", [&c, group, y](const Tensor& to) {
    c.plan.write(times(fold_biases(c.graph, c.weights, group), 1 / y.scale), to);
  });
  plan.add(description, {{DNNL_ARG_SRC, x.tensor},
                         {DNNL_ARG_WEIGHTS, weights},
                         {DNNL_ARG_BIAS, bias},
                         {DNNL_ARG_DST, y.tensor},
                         {DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, scales}});
  c.quantized[group.output] = y;
}

}  // namespace

void dequantize(Compiler& c, int id) {
  if (c.values[id] || !c.quantized.contains(id)) return;
  c.values[id] = c.plan.temporary(c.plan.blocked_layout(c.node(id).shape));
  copy_scaled(c.plan, c.quantized.at(id).tensor, c.values[id], c.quantized.at(id).scale);
}

bool add_in_int8(Compiler& c, const FusionGroup& group) {
  if (group.head >= 0 && c.node(group.head).is<op::Conv>()) {
    c.plan.mark(Phase::kForward, group.nodes);
    add_int8_convolution(c, group);
    return true;
  }
  if (group.head >= 0 && c.node(group.head).is<op::MaxPool>() && c.quantized.contains(group.input)) {
    c.plan.mark(Phase::kForward, group.nodes);
    const Quantized x = c.quantized.at(group.input);
    const Tensor y = c.plan.temporary(channels_last(c.node(group.head).shape, x.tensor.layout.get_data_type()));
    add_pool_forward(c, group.head, x.tensor, y);
    c.quantized[group.head] = {y, x.scale};
    return true;
  }
  for (const int member : group.nodes) {
    for (const int id : c.node(member).inputs) dequantize(c, id);
  }
  return false;
}

}  // namespace gradmark::cpu
