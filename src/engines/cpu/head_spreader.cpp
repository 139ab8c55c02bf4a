#include "engines/cpu/head_spreader.h"

#include "engines/cpu/plan/parallel.h"

namespace gradmark::cpu {

void HeadSpreader::turn(int64_t token, float direction, float* head) const {
  if (!table_) return;
  const int64_t half = shape_[2] / heads_ / 2;
  const float* cosines = table_->data() + token % shape_[1] * 2 * half;
#pragma omp simd
  for (int64_t i = 0; i < half; ++i) {
    const float sine = direction * cosines[half + i];
    const float first = head[i];
    head[i] = first * cosines[i] - head[half + i] * sine;
    head[half + i] = head[half + i] * cosines[i] + first * sine;
  }
}

Tensor HeadSpreader::forward(const Tensor& x) const {
  if (!is_needed()) return x;
  Tensor y = plan_->temporary(plain_layout(shape_));
  plan_->add({x, y}, [*this, x, y, size = shape_[2] / heads_, copies = heads_ / own_heads_] {
    parallel_for(shape_[0] * shape_[1] * own_heads_, [&](int64_t head) {
      float* to = plan_->data<float>(y) + head * copies * size;
      std::copy_n(plan_->data<float>(x) + head * size, size, to);
      turn(head / own_heads_, 1, to);
      for (int64_t copy = 1; copy < copies; ++copy) std::copy_n(to, size, to + copy * size);
    });
  });
  return y;
}

Tensor HeadSpreader::backward(const Tensor& dy) const {
  if (!is_needed()) return dy;
  const int64_t size = shape_[2] / heads_;
  Tensor dx = plan_->temporary(plain_layout({shape_[0], shape_[1], own_heads_ * size}));
  plan_->add({dy, dx}, [*this, dy, dx, size, copies = heads_ / own_heads_] {
    parallel_for(shape_[0] * shape_[1] * own_heads_, [&](int64_t head) {
      const float* from = plan_->data<float>(dy) + head * copies * size;
      float* to = plan_->data<float>(dx) + head * size;
      std::copy_n(from, size, to);
      for (int64_t copy = 1; copy < copies; ++copy) std::transform(to, to + size, from + copy * size, to, std::plus());
      turn(head / own_heads_, -1, to);
    });
  });
  return dx;
}

}  // namespace gradmark::cpu
