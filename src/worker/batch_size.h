#pragma once

#include <functional>
#include <optional>

#include "results/case.h"

namespace gradmark {

struct BatchLimits {
  int usual = 1;
  // Set if the model runs on a CPU.
  std::optional<int> cpu_threads;
  // Host memory: what this rank may take, and what a batch size needs.
  std::optional<double> free;
  std::function<double(int batch)> needed;
};

// By the case's rule. Throws DoesNotFit, which names a batch that would fit.
int choose_batch(const Case& settings, const BatchLimits& limits);

}  // namespace gradmark
