#pragma once

#include <ATen/core/Tensor.h>

#include "base/json/json_cache.h"
#include "engines/cuda/plan/plan.h"
#include "engines/engine.h"

namespace gradmark::cuda {

// Chooses cuDNN's algorithm for each convolution, and between an action's ways. With Methods::kTimed it times them on
// the step's own data, and remembers what won for this kind of GPU.
class Autotuner {
 public:
  Autotuner(const EngineSettings& settings, const std::string& gpu_name);

  // Null if there is none. It may run the convolution. The answer lives as long as this.
  const ConvolutionAlgorithm* algorithm_for(const Convolution& convolution, const Convolution::Addresses& addresses);
  // One of `count` ways, the plainest first; or nothing if none can run. Readying one may take seconds, so `prepare` is
  // asked for no more than need be. It gives an empty function for a way that cannot run.
  using Run = std::function<void()>;
  std::optional<size_t> choose(const std::string& key, size_t count, const std::function<Run(size_t)>& prepare);

  // Large enough for each algorithm that has been given out.
  void* workspace() const { return workspace_.data_ptr(); }
  // Whether an algorithm was passed over for want of memory.
  bool ran_short() const { return ran_short_; }
  void save() const { cache_.save(); }

 private:
  struct Tried {
    ConvolutionAlgorithm algorithm;
    double seconds;
  };

  std::optional<Tried> attempt(const ConvolutionCandidate& candidate, const Convolution::Addresses& addresses,
                               bool times);
  std::optional<ConvolutionAlgorithm> search(const Convolution& convolution, const Convolution::Addresses& addresses);
  std::optional<size_t> remembered(const std::string& key, size_t count);
  double seconds_of(const std::function<void()>& work) const;
  at::Tensor allocate(size_t bytes) const;

  at::Device device_;
  Methods methods_;
  JsonCache cache_;
  std::map<std::string, std::optional<ConvolutionAlgorithm>> algorithms_;
  at::Tensor workspace_;
  bool ran_short_ = false;
};

}  // namespace gradmark::cuda
