#pragma once

#include "engines/cuda/plan/plan.h"
#include "engines/cuda/runtime/autotuner.h"
#include "engines/torch/step.h"

namespace gradmark::cuda {

// By Constant::key.
using SharedConstants = std::map<std::string, at::Tensor>;

// Rows of a server's step that are a part of one prompt.
struct PromptRows {
  int64_t first = 0;
  int64_t count = 0;
  // On the device: the cache's slots of all the prompt's positions up to the last of these.
  at::Tensor slots;
};

// A plan with its memory and kernels on the current device. A step allocates only what its plan borrows, and never
// waits for the device.
class Executor {
 public:
  // The plan must outlive it.
  Executor(Plan& plan, const EngineSettings& settings, const std::string& gpu_name, SharedConstants& constants);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  // Settles each action's way and algorithms, in a forward and backward pass that tells no other rank and updates no
  // weight. It changes the running statistics. `inputs` is asked for only if there is something to choose.
  void tune(const std::function<std::vector<at::Tensor>()>& inputs);
  // `before` may be empty.
  void run(const std::vector<at::Tensor>& inputs, const std::function<void(const Action&)>& before);

  // For the steps from here on.
  void set_prompts(std::vector<PromptRows> prompts) { prompts_ = std::move(prompts); }

  // The same memory as a matrix, and with PyTorch's axes for a value or a parameter of that shape.
  at::Tensor view(const Tensor& tensor) const;
  at::Tensor view(const Tensor& tensor, const Shape& shape) const;

  // How many of the actions that have a choice go another way than the plain one.
  int fused() const { return fused_; }
  int choices() const { return choices_; }

 private:
  using Run = Autotuner::Run;

  void* address(const Tensor& tensor) const;
  void bind(const std::vector<at::Tensor>& inputs);
  void load(const Constant& constant, SharedConstants& constants);
  // These two give nothing if cuDNN has no algorithm.
  Run prepare(const Call& call);
  Run prepare(const Way& way);
  Run settle(const Action& action);
  void multiply(const Multiply& call) const;
  void attend(const Attend& call);
  void attend_backward(const AttendBackward& call);
  void attend_prompts(const AttendPrompts& call) const;
  // Between a matrix and attention's [N, heads, T, D].
  at::Tensor heads_of(const Tensor& tensor, const Attend& call) const;
  void lend(const Tensor& borrowed, const at::Tensor& heads);
  void run_action(size_t index);

  const Plan* plan_;
  Collectives* peers_;
  at::Tensor arena_;
  // What lies outside the arena, by its buffer: the constants, the batch, and what is borrowed.
  std::map<int, at::Tensor> outside_;
  // By action: the borrowed buffers that it is the last to name.
  std::vector<std::vector<int>> returned_after_;
  // By its output's buffer: an attention's three parts and its output, as autograd has recorded them.
  std::map<int, std::vector<at::Tensor>> attended_;
  std::map<const Launch*, Kernel> kernels_;
  Autotuner autotuner_;
  std::vector<Run> runs_;
  std::vector<Work> pending_;
  std::vector<PromptRows> prompts_;
  int fused_ = 0;
  int choices_ = 0;
};

}  // namespace gradmark::cuda
