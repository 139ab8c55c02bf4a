#include <ATen/cudnn/Handle.h>

#include "device/cuda/cudnn_graph.h"

namespace gradmark {

// LibTorch's handle is set to the current stream each time that it is asked for.
std::vector<ConvolutionCandidate> convolution_candidates(const Convolution& convolution) {
  std::vector<ConvolutionCandidate> candidates;
  for (const auto& configuration : cudnn::engine_configurations(convolution, {at::native::getCudnnHandle()})) {
    candidates.emplace_back([configuration]() -> std::optional<ConvolutionAlgorithm> {
      const auto plan = cudnn::execution_plan(configuration, {at::native::getCudnnHandle()});
      if (!plan) return std::nullopt;
      const auto run = [descriptor = plan->descriptor](const Convolution::Addresses& addresses, void* workspace) {
        cudnn::check(cudnnBackendExecute(at::native::getCudnnHandle(), descriptor.get(),
                                         cudnn::variant_pack(addresses, workspace).get()),
                     "run a convolution");
      };
      return ConvolutionAlgorithm{plan->workspace_bytes, run};
    });
  }
  return candidates;
}

}  // namespace gradmark
