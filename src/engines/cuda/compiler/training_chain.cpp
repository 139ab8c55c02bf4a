#include "engines/cuda/compiler/layers.h"

namespace gradmark::cuda {
namespace {

// Appends output = relu(x * scales + shifts + residual). Returns the mask that its gradient needs, if any.
Tensor add_activation(Compiler& c, const Chain& chain, const Tensor& x, const Tensor& scales, const Tensor& shifts) {
  const Grid grid = c.plan.grid(x);
  const bool masks = chain.relu && c.node(chain.output).needs_gradient;
  const Tensor mask = masks ? c.plan.temporary(DType::kUint8, x.rows, x.channels / grid.width) : Tensor();
  const Tensor residual = chain.residual >= 0 ? c.values[chain.residual] : Tensor();
  c.plan.add(launch("scale_shift_relu", grid, {x, scales, shifts, residual, c.output_for(chain.output), mask},
                    chain.rectifier()));
  return mask;
}

// The backward pass of a chain with no batch norm, down to the input of its add. Returns the gradient there.
Tensor add_activation_backward(Compiler& c, const Chain& chain, const Tensor& mask, const Tensor& bias_gradient) {
  const std::vector<Tensor> dy = c.gradient_terms(chain.output, 2);
  const Grid grid = c.plan.grid(dy[0]);
  const Tensor passed = mask || dy[1] ? c.plan.like(dy[0]) : Tensor();
  const Tensor partials = bias_gradient ? c.partial_sums_for(grid) : Tensor();
  if (passed || partials) c.plan.add(launch("relu_backward", grid, {dy[0], dy[1], mask, {}, {}, passed, partials}));
  if (partials) {
    c.plan.add(launch("batch_norm_backward_finalize", totals_of(grid), {partials, bias_gradient, {}, {}, {}, {}, {}},
                      kernels::BatchNorm()));
  }
  const Tensor& gradient = passed ? passed : dy[0];
  if (chain.residual >= 0) c.contribute(chain.residual, gradient);
  return gradient;
}

Weighted declare_weights(Compiler& c, int id) {
  const Node& node = c.node(id);
  const Tensor& x = c.values[node.inputs[0]];
  const Tensor size = weights_for(c, node, x);
  return {&node, x, c.parameters.declare(node.parameters[0], size.rows, size.channels).narrow};
}

// A convolution or a linear layer, its bias, and any add and ReLU.
void add_weighted(Compiler& c, const Chain& chain) {
  const Weighted layer = declare_weights(c, chain.head);
  const std::vector<int>& parameters = layer.node->parameters;
  const Trained bias =
      parameters.size() > 1 ? c.parameters.declare(parameters[1], 1, channels_of(layer.node->shape)) : Trained();
  const Tensor y = c.output_for(chain.output);
  const Tensor product = y.is_dense() ? y : c.plan.like(y);
  c.plan.add(layer.forward(c, product));
  Tensor mask;
  if (bias.value || chain.output != chain.head || !y.is_dense())
    mask = add_activation(c, chain, product, {}, bias.value);
  c.on_backward(chain.output, [&c, chain, layer, mask, bias] {
    layer.add_backward(c, c.dense(add_activation_backward(c, chain, mask, bias.gradient)));
  });
}

// A batch norm of x, and what follows it in its chain.
class Normalization {
 public:
  Normalization(Compiler& c, Chain chain, const Tensor& x)
      : c_(&c),
        chain_(std::move(chain)),
        x_(x),
        statistics_(c.plan.temporary(DType::kFp32, kernels::kStatistics, x.channels)) {
    const Node& node = c.node(chain_.norm);
    const auto& norm = std::get<op::BatchNorm>(node.operation);
    constants_ = {static_cast<int>(x.rows), norm.epsilon, norm.momentum};
    for (const auto& [which, trained] :
         {std::pair{0, &gain_}, {1, &bias_}, {2, &running_mean_}, {3, &running_variance_}})
      *trained = c.parameters.declare(node.parameters[which], 1, x.channels);
  }

  // The statistics by a pass over x, after `before` has written that.
  Way measure(Way before) const {
    const Grid grid = c_->plan.grid(x_);
    const Tensor partials = c_->partial_sums_for(grid);
    before.emplace_back(launch("batch_norm_statistics", grid, {x_, partials}));
    before.push_back(finalize(grid, partials, x_));
    return before;
  }

  // The statistics from the convolution that writes x, which saves that pass.
  Way measure_in(const Convolve& convolve) const {
    const Grid grid = single_chunk(c_->plan.grid(x_));
    const Tensor sums = c_->partial_sums_for(grid);
    return {launch("sum", c_->plan.grid(sums), {{}, {}, {}, {}, sums}),
            with(with(convolve, Convolution::kSums, sums.row(0)), Convolution::kSquares, sums.row(1)),
            finalize(grid, sums, {})};
  }

  void add_forward() {
    passes_ = chain_.pool >= 0
                  ? add_max_pool_forward(*c_, chain_.pool, x_, statistics_)
                  : add_activation(*c_, chain_, x_, statistics_.row(kernels::kScale), statistics_.row(kernels::kShift));
  }

  // Returns x's gradient. The gradient past the ReLU is stored only if that saves bytes, or if the add's other operand
  // needs it.
  Tensor add_backward() const {
    Compiler& c = *c_;
    const bool pools = chain_.pool >= 0;
    const std::vector<Tensor> dy = pools ? std::vector{add_max_pool_backward(c, chain_.pool, passes_), Tensor()}
                                         : c.gradient_terms(chain_.output, 2);
    const Tensor mask = pools ? Tensor() : passes_;
    const Tensor stored = dy[1] || (mask && chain_.residual >= 0) ? c.plan.like(x_) : Tensor();
    const Tensor& gradient = stored ? stored : dy[0];
    if (chain_.residual >= 0) c.contribute(chain_.residual, gradient);

    const Grid grid = c.plan.grid(x_);
    const Tensor partials = c.partial_sums_for(grid);
    const Tensor coefficients = c.plan.temporary(DType::kFp32, 2, x_.channels);
    const Tensor dx = c.plan.like(x_);
    c.plan.add(launch("relu_backward", grid, {dy[0], dy[1], mask, x_, statistics_, stored, partials}));
    c.plan.add(launch("batch_norm_backward_finalize", totals_of(grid),
                      {partials, bias_.gradient, statistics_, gain_.gradient, coefficients, running_mean_.value,
                       running_variance_.value},
                      constants_));
    if (c.graph.input_of(c.node(chain_.norm)).needs_gradient) {
      c.plan.add(
          launch("batch_norm_backward", grid, {gradient, stored ? Tensor() : mask, x_, statistics_, coefficients, dx}));
    }
    return dx;
  }

 private:
  Call finalize(const Grid& grid, const Tensor& partials, const Tensor& pivots) const {
    return launch("batch_norm_finalize", totals_of(grid), {partials, pivots, gain_.value, bias_.value, statistics_},
                  constants_);
  }

  Compiler* c_;
  Chain chain_;
  Tensor x_;
  Tensor statistics_;
  kernels::BatchNorm constants_;
  Trained gain_, bias_, running_mean_, running_variance_;
  // What says where a gradient passes: a ReLU's mask, or a max pool's places.
  Tensor passes_;
};

void add_normalized(Compiler& c, const Chain& chain) {
  const int input = c.node(chain.norm).inputs[0];
  Normalization norm(c, chain, c.values[input]);
  c.plan.add_one_of({norm.measure({})});
  norm.add_forward();
  c.on_backward(chain.output, [&c, norm, input] { c.contribute(input, norm.add_backward()); });
}

// A convolution with no bias, and its batch norm.
void add_convolved_and_normalized(Compiler& c, const Chain& chain) {
  const Weighted layer = declare_weights(c, chain.head);
  const Tensor product = c.matrix_for(chain.head, c.type);
  Normalization norm(c, chain, product);
  const Convolve convolve = layer.convolve(c, product);
  std::vector<Way> ways{norm.measure({convolve})};
  // cuDNN sums the squares around zero, which is accurate enough only beside the rounding of 16 bits.
  if (size_of(c.type) == 2 && c.plan.width_for(product.channels) > 1) ways.push_back(norm.measure_in(convolve));
  c.plan.add_one_of(std::move(ways));
  norm.add_forward();
  c.on_backward(chain.output, [&c, norm, layer] { layer.add_backward(c, norm.add_backward()); });
}

}  // namespace

void add_training_chain(Compiler& c, const Chain& chain) {
  if (chain.head >= 0 && chain.norm < 0) return add_weighted(c, chain);
  if (chain.head >= 0 && c.node(chain.head).parameters.size() == 1) return add_convolved_and_normalized(c, chain);
  if (chain.head >= 0) add_weighted(c, {{.head = chain.head, .input = chain.input, .output = chain.head}});
  if (chain.norm >= 0) return add_normalized(c, chain);

  const Tensor mask = add_activation(c, chain, c.values[chain.input], {}, {});
  c.on_backward(chain.output,
                [&c, chain, mask] { c.contribute(chain.input, add_activation_backward(c, chain, mask, {})); });
}

}  // namespace gradmark::cuda
