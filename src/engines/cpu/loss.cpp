#include <algorithm>
#include <numeric>

#include "engines/cpu/kernels/softmax.h"
#include "engines/cpu/layers.h"
#include "engines/cpu/plan/parallel.h"

namespace gradmark::cpu {
namespace {

// One sample's loss. Its gradient, times `weight`, goes to `gradient`.
float cross_entropy(std::span<const float> logits, int64_t label, float weight, float* gradient) {
  const float log_sum = kernels::softmax(logits.data(), std::ssize(logits), 1, weight, gradient);
  gradient[label] -= weight;
  return log_sum - logits[label];
}

}  // namespace

// The gradient falls out of computing the loss, so both are done in the forward pass, in fp32.
void add_loss(Compiler& c, int id) {
  Plan& plan = c.plan;
  Ports& ports = c.ports;
  const int input = c.node(id).inputs[0];
  const size_t port = c.graph.port_of(c.node(id).inputs[1]);
  const Shape& shape = c.node(input).shape;
  const Tensor x = plan.as(c.values[input], plain_layout(shape));
  const Tensor dx = plan.temporary(x.layout);
  const float share = c.settings.gradient_scale();

  if (c.node(id).is<op::Dot>()) {
    plan.add({x, dx}, [&plan, &ports, port, x, dx, share, count = element_count(shape)] {
      const auto* other = reinterpret_cast<const float*>((*ports.inputs)[port].data());
      std::transform(other, other + count, plan.data<float>(dx), [&](float value) { return share * value; });
      ports.outcome.loss = std::inner_product(other, other + count, plan.data<float>(x), 0.0);
    });
  } else {
    const int64_t classes = shape.back();
    const int64_t rows = element_count(shape) / classes;
    const Tensor losses = plan.temporary(plain_layout({rows}));
    plan.add({x, dx, losses}, [&plan, &ports, port, x, dx, losses, share, rows, classes] {
      const auto* labels = reinterpret_cast<const int64_t*>((*ports.inputs)[port].data());
      auto* each = plan.data<float>(losses);
      parallel_for(rows, [&](int64_t row) {
        each[row] = cross_entropy(std::span(plan.data<float>(x) + row * classes, classes), labels[row],
                                  share / static_cast<float>(rows), plan.data<float>(dx) + row * classes);
      });
      ports.outcome.loss = std::accumulate(each, each + rows, 0.0) / static_cast<double>(rows);
    });
  }
  c.on_backward(id, [&c, input, dx] { c.contribute(input, dx); });
}

}  // namespace gradmark::cpu
