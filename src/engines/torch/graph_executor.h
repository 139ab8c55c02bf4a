#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <vector>

#include "engines/engine.h"
#include "engines/torch/device_weights.h"
#include "engines/torch/fp8.h"
#include "engines/torch/handwritten.h"
#include "engines/torch/sequences.h"
#include "engines/torch/step.h"
#include "graph/blocks.h"
#include "graph/passes/fusion.h"

namespace gradmark::aten {

// A graph's parameters on a device, and its forward pass. It casts where torch.autocast would.
class GraphExecutor {
 public:
  // The graph must outlive it. `fuses` is for inference with cuDNN: a convolution then does its batch norm, add and
  // ReLU.
  GraphExecutor(const Graph& graph, const EngineSettings& settings, DeviceWeights& weights, bool fuses);

  // `on_layer` may be empty. It is also called during the backward pass. In generation, `position` is that of the first
  // token given. `on_value` is shown each layer's output.
  Outputs forward(const std::vector<at::Tensor>& inputs, const Mark& on_layer, int64_t position = 0,
                  const std::function<void(int id, const at::Tensor& value)>& on_value = {});
  // One block in training. `values` is by node, and has the block's inputs. A repeated pass leaves no trace.
  void forward(const Block& block, std::vector<at::Tensor>& values, const Mark& on_layer, bool is_repeated);

  // Generation counts only its prompts.
  const ExpertLoad& expert_load() const { return expert_load_; }
  const std::vector<at::Tensor>& parameters() const { return parameters_; }

 private:
  // One node, or a group that is computed as one and has these weights.
  struct Layer {
    FusionGroup group;
    at::Tensor weight;
    at::Tensor bias;
  };

  void upload_parameters(DeviceWeights& weights, at::Device device) const;
  void plan_layers(DeviceWeights& weights, at::Device device, bool fuses);
  at::Tensor evaluate(int id, const std::vector<at::Tensor>& values, int64_t position);
  at::Tensor linear(int id, const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias);
  at::Tensor convolve(const Layer& layer, const std::vector<at::Tensor>& values) const;
  bool may_overwrite_input(int id) const;

  const Graph* graph_;
  bool training_;
  at::ScalarType type_;
  bool in_fp8_;
  // The first node of the block that is running. Earlier values belong to its caller.
  int first_own_ = 0;
  bool is_repeated_ = false;
  ExpertLoad expert_load_;
  std::vector<std::vector<int>> consumers_;
  std::vector<at::Tensor> parameters_;
  std::vector<Layer> layers_;
  // For each op::Normalize node, its scale and shift on the device, repeated along a row of pixels: broadcasting over
  // just three channels would keep ATen from vectorising.
  std::map<int, std::pair<at::Tensor, at::Tensor>> statistics_;
  std::map<int, AttentionLayer> attention_;
  // In inference, by node.
  std::map<int, Fp8Matrix> fp8_weights_;
  std::optional<Layers> handwritten_;
};

}  // namespace gradmark::aten
