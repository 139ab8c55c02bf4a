#pragma once

#include "engines/cpu/compiler.h"

namespace gradmark::cpu {

// Readies one of attention's three inputs: it turns each head by its position, and gives every query head a copy of its
// group's. The backward pass turns them back, and adds the copies up.
class HeadSpreader {
 public:
  // `table` is a rotary_table(), or null.
  HeadSpreader(Plan& plan, Shape shape, int heads, int own_heads, std::shared_ptr<const std::vector<float>> table)
      : plan_(&plan), shape_(std::move(shape)), heads_(heads), own_heads_(own_heads), table_(std::move(table)) {}

  Tensor forward(const Tensor& x) const;
  Tensor backward(const Tensor& dy) const;

 private:
  bool is_needed() const { return table_ || own_heads_ != heads_; }
  void turn(int64_t token, float direction, float* head) const;

  Plan* plan_;
  // Of attention's output.
  Shape shape_;
  int64_t heads_;
  int64_t own_heads_;
  std::shared_ptr<const std::vector<float>> table_;
};

}  // namespace gradmark::cpu
