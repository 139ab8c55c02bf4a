#pragma once

#include <ATen/core/Tensor.h>

#include "engines/engine.h"

namespace gradmark::aten {

// Told as a part of a step begins.
using Mark = std::function<void(Phase phase, const std::vector<int>& nodes)>;

// One step of a graph on a device. run() never reads a value back, so it can be queued or captured.
class Step {
 public:
  virtual ~Step() = default;

  virtual const Graph& graph() const = 0;
  virtual bool trains() const = 0;
  virtual int micro_batches() const { return 1; }

  // Returns, as fp32 on the device, what the host needs of the step: the output in inference, and a few numbers in
  // training. `on_phase` is told of each wait for other ranks, of what follows that, and of the update; and `on_layer`
  // of each layer's passes.
  virtual at::Tensor run(const std::vector<at::Tensor>& inputs, const Mark& on_phase, const Mark& on_layer) = 0;
  // From that tensor, once it is on the host. The second is for a step that times its own wait for other ranks.
  virtual StepOutcome outcome_of(const at::Tensor& answer) const = 0;
  virtual std::optional<double> exchange_wait(const at::Tensor& /*answer*/) const { return std::nullopt; }
  // Everything that a step changes.
  virtual std::vector<at::Tensor> state() const = 0;

  // These three wait for the device.
  virtual at::Tensor output() const = 0;
  virtual std::vector<float> parameter(int index) const = 0;
  virtual std::vector<float> gradient(int index) const = 0;
  virtual std::vector<std::string> notes() const { return {}; }

  // As Workload's, without the generator.
  virtual std::vector<StatePiece> state_pieces() const = 0;
  virtual StepCounts step_counts() const = 0;
  virtual void resume(int64_t steps, const StepCounts& counts) = 0;

  // A batch as tensors that point into it.
  std::vector<at::Tensor> wrap(const Inputs& inputs) const;
  std::vector<ProfileSpan> profile(const std::vector<at::Tensor>& inputs);
};

inline std::span<const float> floats_of(const at::Tensor& host) {
  return {host.const_data_ptr<float>(), static_cast<size_t>(host.numel())};
}

// As row-major fp32.
at::Tensor on_host(const at::Tensor& tensor);
std::vector<float> values_of(const at::Tensor& tensor);

}  // namespace gradmark::aten
