#pragma once

#include <vector>

#include "machine/gpu_monitor.h"
#include "machine/inventory.h"

namespace gradmark {

// Something that would spoil a measurement.
struct MachineProblem {
  Diagnostic text;
  // A healthy machine can have the other kind.
  bool is_fault = false;
  // Of the GPU that has it, if it is one GPU's.
  std::optional<std::string> uuid;
};

// It watches the machine for about a second.
std::vector<MachineProblem> find_problems(const Machine& machine, const GpuListing& listing);

}  // namespace gradmark
