#include <ATen/ops/cat.h>
#include <c10/core/InferenceMode.h>

#include "base/clock.h"
#include "device/aten.h"
#include "engines/torch/graph_step.h"
#include "engines/torch/workloads.h"

namespace gradmark::aten {
namespace {

// A step answers a batch of prompts, greedily. Each token is brought to the host as it is made, as a server that
// streams would do, and that is when its time is taken.
class GeneratingWorkload final : public Workload {
 public:
  GeneratingWorkload(const Graph& graph, const EngineSettings& settings, DeviceWeights& weights)
      : device_(to_aten(settings.device)), step_(graph, settings, weights, /*tuned=*/false) {}

  void start_step(const Inputs& inputs) override {
    const c10::InferenceMode no_autograd;
    outcome_ = {};
    double last = now();
    at::Tensor tokens = step_.wrap(inputs)[0].to(device_);
    std::vector<at::Tensor> made;
    for (int64_t position = 0; std::ssize(made) < step_.graph().new_tokens;) {
      const at::Tensor logits = step_.executor().forward({tokens}, {}, position).output;
      position += tokens.size(1);
      at::Tensor best;
      std::tie(best, tokens) = logits.max(1, /*keepdim=*/true);
      made.push_back(at::cat({tokens.to(at::kFloat), best.to(at::kFloat)}, 1).to(at::kCPU));
      const double end = now();
      outcome_.token_seconds.push_back(end - std::exchange(last, end));
    }
    output_ = at::cat(made, 1);
    outcome_.experts = step_.executor().expert_load();
  }
  StepOutcome finish_step() override { return outcome_; }
  std::vector<ProfileSpan> profile(const Inputs& inputs) override {
    return step_.profile({step_.wrap(inputs)[0].to(device_)});
  }

  // [N, new tokens, 2]: each token, and its logit.
  std::span<const float> output() override { return floats_of(output_); }
  std::vector<float> parameter(int index) override { return step_.parameter(index); }
  std::vector<float> gradient(int index) override { return step_.gradient(index); }

 private:
  at::Device device_;
  GraphStep step_;
  StepOutcome outcome_;
  at::Tensor output_;
};

}  // namespace

std::unique_ptr<Workload> generating_workload(const Graph& graph, const EngineSettings& settings,
                                              DeviceWeights& weights) {
  return std::make_unique<GeneratingWorkload>(graph, settings, weights);
}

}  // namespace gradmark::aten
