#include "engines/torch/step.h"

#include <ATen/ops/from_blob.h>

#include "device/aten.h"
#include "device/event.h"

namespace gradmark::aten {

std::vector<at::Tensor> Step::wrap(const Inputs& inputs) const {
  std::vector<at::Tensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Node& node = graph().nodes[graph().inputs[i]];
    const at::ScalarType type = to_aten(std::get<op::Input>(node.operation).type);
    Shape shape = node.shape;
    shape[0] *= micro_batches();
    tensors.push_back(at::from_blob(const_cast<std::byte*>(inputs[i].data()), shape, type));
  }
  return tensors;
}

std::vector<ProfileSpan> Step::profile(const std::vector<at::Tensor>& inputs) {
  const c10::Stream stream = current_stream(inputs.at(0).device());
  std::vector<ProfileSpan> spans;
  std::vector<Event> starts;
  const Mark mark = [&](Phase phase, const std::vector<int>& nodes) {
    spans.push_back({phase, nodes});
    starts.emplace_back(stream);
  };
  run(inputs, mark, mark);
  starts.emplace_back(stream);
  for (size_t i = 0; i < spans.size(); ++i) spans[i].seconds = starts[i].seconds_until(starts[i + 1]);
  return spans;
}

at::Tensor on_host(const at::Tensor& tensor) { return tensor.detach().to(at::kCPU, at::kFloat).contiguous(); }

std::vector<float> values_of(const at::Tensor& tensor) {
  const at::Tensor host = on_host(tensor);
  return {floats_of(host).begin(), floats_of(host).end()};
}

}  // namespace gradmark::aten
