#include <cmath>

#include "engines/cpu/layers.h"
#include "engines/cpu/plan/parallel.h"

namespace gradmark::cpu {
namespace {

float inverse_rms(const float* x, int64_t width, float epsilon) {
  float squares = 0;
#pragma omp simd reduction(+ : squares)
  for (int64_t i = 0; i < width; ++i) squares += x[i] * x[i];
  return 1 / std::sqrt(squares / static_cast<float>(width) + epsilon);
}

// One row's gradient. It adds to the gain's.
void rms_norm_gradient(const float* x, const float* gain, const float* dy, int64_t width, float epsilon, float* dx,
                       float* gain_gradient) {
  const float scale = inverse_rms(x, width, epsilon);
  float along = 0;
#pragma omp simd reduction(+ : along)
  for (int64_t i = 0; i < width; ++i) along += dy[i] * gain[i] * x[i];
  const float slope = along * scale * scale / static_cast<float>(width);
#pragma omp simd
  for (int64_t i = 0; i < width; ++i) {
    dx[i] = scale * (dy[i] * gain[i] - slope * x[i]);
    gain_gradient[i] += scale * dy[i] * x[i];
  }
}

}  // namespace

// A row is in the cache by its second pass, so nothing is kept of the first.
void add_rms_norm(Compiler& c, int id) {
  Plan& plan = c.plan;
  const Node& node = c.node(id);
  const auto norm = std::get<op::LayerNorm>(node.operation);
  const int64_t width = node.shape.back() / norm.heads;
  const int64_t rows = element_count(node.shape) / width;
  const Parameters::Entry gain = c.parameters.declare(node.parameters[0], plain_layout({width}));
  const Tensor x = plan.as_blocked(c.values[node.inputs[0]]);
  const Tensor y = c.values[id] = plan.temporary(x.layout);
  plan.add({x, y}, [=, &plan] {
    parallel_for(rows, [&](int64_t row) {
      const float* from = plan.data<float>(x) + row * width;
      const float scale = inverse_rms(from, width, norm.epsilon);
      std::transform(from, from + width, plan.data<float>(gain.value), plan.data<float>(y) + row * width,
                     [scale](float value, float factor) { return value * scale * factor; });
    });
  });

  c.on_backward(id, [=, &c, &plan] {
    const Tensor dy = c.gradient(id);
    const Tensor dx = plan.temporary(x.layout);
    const Tensor partial_sums = plan.temporary(plain_layout({plan.threads(), width}));
    plan.add({x, dy, dx, partial_sums}, [=, &plan] {
      parallel_for(plan.threads(), [&](int64_t part) {
        float* sums = plan.data<float>(partial_sums) + part * width;
        std::fill_n(sums, width, 0.0F);
        const kernels::Interval own = kernels::Interval{0, rows}.share(part, plan.threads());
        for (int64_t at = own.begin * width; at < own.end * width; at += width) {
          rms_norm_gradient(plan.data<float>(x) + at, plan.data<float>(gain.value), plan.data<float>(dy) + at, width,
                            norm.epsilon, plan.data<float>(dx) + at, sums);
        }
      });
    });
    add_column_sums(plan, {plan.threads(), width}, partial_sums, gain.gradient);
    c.contribute(c.node(id).inputs[0], dx);
  });
}

}  // namespace gradmark::cpu
