#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace gradmark::aten {

// Dynamic loss scaling, with the constants of torch.amp.GradScaler. It lives on the device, and never asks the host.
class GradScaler {
 public:
  explicit GradScaler(at::Device device);

  const at::Tensor& value() const { return scale_; }

  // Divides the gradients by the scale. Returns 1 if one was not finite, so that the step must be skipped, and else 0.
  at::Tensor unscale(const std::vector<at::Tensor>& parameters);
  // Halves the scale after such a step, and doubles it after many good ones.
  void adjust(const at::Tensor& overflowed);

  std::vector<at::Tensor> state() const { return {scale_, good_steps_}; }
  int64_t good_steps() const { return good_steps_.item<int64_t>(); }
  void set(double scale, int64_t good_steps) const {
    scale_.fill_(scale);
    good_steps_.fill_(good_steps);
  }

 private:
  at::Tensor scale_;
  at::Tensor good_steps_;
};

}  // namespace gradmark::aten
