#include "base/error.h"
#include "engines/tuned/isa.h"
#include "engines/tuned/layers.h"

namespace gradmark::tuned {
namespace {

using Forward = dnnl::convolution_forward::primitive_desc;
using BackwardData = dnnl::convolution_backward_data::primitive_desc;
using BackwardWeights = dnnl::convolution_backward_weights::primitive_desc;

constexpr auto kDirect = dnnl::algorithm::convolution_direct;

// Asks oneDNN for each of one convolution's three passes, in our own layout where it has fast code for that.
class Passes {
 public:
  Passes(const Compiler& c, int id) : plan_(&c.plan), input_(c.values[c.node(id).inputs[0]].layout) {
    const Node& node = c.node(id);
    const auto& conv = std::get<op::Conv>(node.operation);
    output_shape_ = node.shape;
    weight_shape_ = c.graph.parameters[node.parameters[0]].shape;
    if (conv.groups > 1) {
      weight_shape_[0] /= conv.groups;
      weight_shape_.insert(weight_shape_.begin(), conv.groups);
    }
    strides_ = conv.strides(input_.get_dims()[3]);
    padding_ = conv.paddings();
  }

  Forward forward(dnnl::prop_kind kind, const Layout& bias, const dnnl::post_ops& after = {}) const {
    dnnl::primitive_attr attributes = Plan::attributes();
    attributes.set_post_ops(after);
    return best<Forward>(input_, [&](const Layout& x, const Layout& y) {
      return Forward(plan_->engine(), kind, kDirect, x, any_layout(weight_shape_, plan_->type()), bias, y, strides_,
                     padding_, padding_, attributes, /*allow_empty=*/true);
    });
  }

  BackwardData backward_data(const Forward& hint) const {
    return best<BackwardData>(plan_->blocked_layout(input_.get_dims()), [&](const Layout& x, const Layout& y) {
      return BackwardData(plan_->engine(), kDirect, x, any_layout(weight_shape_, plan_->type()), y, strides_, padding_,
                          padding_, hint, Plan::attributes(), /*allow_empty=*/true);
    });
  }

  BackwardWeights backward_weights(const Forward& hint, const Layout& bias) const {
    return best<BackwardWeights>(input_, [&](const Layout& x, const Layout& y) {
      return BackwardWeights(plan_->engine(), kDirect, x, any_layout(weight_shape_, Type::f32), bias, y, strides_,
                             padding_, padding_, hint, Plan::attributes(), /*allow_empty=*/true);
    });
  }

 private:
  template <class Description>
  Description best(const Layout& input,
                   const std::function<Description(const Layout&, const Layout&)>& describe) const {
    // Only the channels-last code uses AMX, and the gain is worth far more than the copies.
    if (plan_->type() != Type::bf16 || !has_amx()) {
      for (const Layout& x : {input, plan_->blocked_layout(input.get_dims())}) {
        Description description = describe(x, plan_->blocked_layout(output_shape_));
        if (description && std::string_view(description.impl_info_str()).starts_with("jit")) return description;
      }
    }
    Description description =
        describe(any_layout(input.get_dims(), plan_->type()), any_layout(output_shape_, plan_->type()));
    if (!description)
      throw Unsupported("oneDNN has no convolution with weights " + to_string(weight_shape_), "use --engine torch");
    return description;
  }

  const Plan* plan_;
  Layout input_;
  Shape output_shape_;
  Shape weight_shape_;
  Shape strides_;
  Shape padding_;
};

}  // namespace

void add_convolution(Compiler& c, int id) {
  Plan& plan = c.plan;
  const Node& node = c.node(id);
  const int input = node.inputs[0];
  const Passes passes(c, id);
  const Parameters::Entry bias = node.parameters.size() > 1
                                     ? c.parameters.declare(node.parameters[1], plain_layout({node.shape[1]}))
                                     : Parameters::Entry{};
  const Forward forward = passes.forward(dnnl::prop_kind::forward_training, bias.value.layout);
  const BackwardWeights for_weights = passes.backward_weights(forward, bias.value.layout);
  // In the gradient's layout, which in fp32 is also the forward pass's.
  const Parameters::Entry weight = c.parameters.declare(node.parameters[0], for_weights.diff_weights_desc());

  const Tensor x = c.values[input];
  c.values[id] = plan.temporary(forward.dst_desc());
  plan.add(forward, {{DNNL_ARG_SRC, plan.as(x, forward.src_desc())},
                     {DNNL_ARG_WEIGHTS, plan.as(weight.value, forward.weights_desc())},
                     {DNNL_ARG_BIAS, bias.value},
                     {DNNL_ARG_DST, c.values[id]}});

  c.on_backward(id, [=, &c, &plan] {
    const Tensor dy = plan.as(c.gradient(id), for_weights.diff_dst_desc());
    plan.add(for_weights, {{DNNL_ARG_SRC, plan.as(x, for_weights.src_desc())},
                           {DNNL_ARG_DIFF_DST, dy},
                           {DNNL_ARG_DIFF_WEIGHTS, weight.gradient},
                           {DNNL_ARG_DIFF_BIAS, bias.gradient}});
    if (!c.node(input).needs_gradient) return;
    const BackwardData for_data = passes.backward_data(forward);
    const Tensor dx = plan.temporary(for_data.diff_src_desc());
    plan.add(for_data, {{DNNL_ARG_DIFF_DST, plan.as(dy, for_data.diff_dst_desc())},
                        {DNNL_ARG_WEIGHTS, plan.as(weight.value, for_data.weights_desc())},
                        {DNNL_ARG_DIFF_SRC, dx}});
    c.contribute(input, dx);
  });
}

void add_fused_convolution(Compiler& c, const Group& group) {
  Plan& plan = c.plan;
  dnnl::post_ops after;
  if (group.residual >= 0) after.append_sum();
  if (group.relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  const Tensor bias = plan.persistent(plain_layout({c.node(group.head).shape[1]}));
  const Forward forward = Passes(c, group.head).forward(dnnl::prop_kind::forward_inference, bias.layout, after);
  const Tensor weight = plan.persistent(forward.weights_desc());
  plan.on_allocation([&c, group, weight, bias] {
    ConvolutionWeights folded = fold_convolution(c.graph, c.weights, group);
    c.plan.write(std::move(folded.weights), weight);
    c.plan.write(std::move(folded.biases), bias);
  });

  // oneDNN adds to what the output already holds, so the output is the residual itself if nothing else will read that.
  Tensor y = plan.temporary(forward.dst_desc());
  if (group.residual >= 0) {
    const Tensor& residual = c.values[group.residual];
    if (c.readers_left[group.residual] == 1 && residual.layout == y.layout) {
      y = residual;
    } else {
      plan.copy(residual, y);
    }
  }
  plan.add(forward, {{DNNL_ARG_SRC, plan.as(c.values[group.input], forward.src_desc())},
                     {DNNL_ARG_WEIGHTS, weight},
                     {DNNL_ARG_BIAS, bias},
                     {DNNL_ARG_DST, y}});
  c.values[group.output] = y;
}

}  // namespace gradmark::tuned
