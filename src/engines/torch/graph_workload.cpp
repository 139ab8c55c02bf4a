#include "engines/torch/graph_workload.h"

#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <ranges>

#include "engines/torch/buckets.h"
#include "engines/torch/network.h"
#include "engines/torch/updater.h"

namespace gradmark::aten {
namespace {

at::ScalarType scalar_type(DataType type) {
  if (type == DataType::kUint8) return at::kByte;
  return type == DataType::kFloat ? at::kFloat : at::kLong;
}

at::Tensor on_host(const at::Tensor& tensor) { return tensor.detach().to(at::kCPU, at::kFloat).contiguous(); }

std::vector<float> values_of(const at::Tensor& tensor) {
  const at::Tensor host = on_host(tensor);
  return {host.const_data_ptr<float>(), host.const_data_ptr<float>() + host.numel()};
}

class GraphWorkload final : public Workload {
 public:
  GraphWorkload(Graph graph, const EngineSettings& settings, const Weights& weights)
      : graph_(std::move(graph)),
        device_(settings.device),
        gradient_share_(settings.gradient_share()),
        network_(graph_, settings, weights) {
    if (settings.mode != Mode::kTrain) return;
    for (const at::Tensor& parameter : network_.parameters()) {
      if (parameter.requires_grad()) trainable_.push_back(parameter);
    }
    updater_.emplace(settings.optimizer, trainable_);
    if (settings.peers != nullptr) buckets_.emplace(*settings.peers, trainable_);
  }

  StepOutcome step(const Inputs& inputs) override {
    if (!updater_) {
      const c10::InferenceMode no_autograd;
      // Bringing the answer to the host is part of serving it, and waits for the device.
      output_ = on_host(network_.forward(to_device(inputs)).output);
      return {};
    }
    const auto [output, loss] = network_.forward(to_device(inputs));
    output_ = output.detach();
    for (const at::Tensor& parameter : trainable_) parameter.mutable_grad().reset();
    loss.mul(gradient_share_).backward();
    if (buckets_) buckets_->finish();
    updater_->update();
    return {.loss = loss.item<double>(), .gradients_all_zero = gradients_all_zero()};
  }

  std::span<const float> output() override {
    output_ = on_host(output_);
    return {output_.const_data_ptr<float>(), static_cast<size_t>(output_.numel())};
  }

  std::vector<float> parameter(int index) override { return values_of(network_.parameters()[index]); }
  std::vector<float> gradient(int index) override { return values_of(network_.parameters()[index].grad()); }

 private:
  std::vector<at::Tensor> to_device(const Inputs& inputs) const {
    std::vector<at::Tensor> tensors;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Node& node = graph_.nodes[graph_.inputs[i]];
      const at::ScalarType type = scalar_type(std::get<op::Input>(node.operation).type);
      tensors.push_back(at::from_blob(const_cast<std::byte*>(inputs[i].data()), node.shape, type).to(device_));
    }
    return tensors;
  }

  // From the end, where the small bias of the last layer nearly always settles it.
  bool gradients_all_zero() const {
    return std::ranges::none_of(trainable_ | std::views::reverse, [](const at::Tensor& parameter) {
      return parameter.grad().defined() && parameter.grad().any().item<bool>();
    });
  }

  Graph graph_;
  at::Device device_;
  float gradient_share_;
  Network network_;
  std::vector<at::Tensor> trainable_;
  std::optional<Updater> updater_;
  std::optional<Buckets> buckets_;
  at::Tensor output_;
};

}  // namespace

std::unique_ptr<Workload> load_graph(const Graph& graph, const EngineSettings& settings, const Weights& weights) {
  return std::make_unique<GraphWorkload>(graph, settings, weights);
}

}  // namespace gradmark::aten
