#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "machine/examination.h"

namespace gradmark {

// What is here, and what would spoil a measurement.
struct DoctorReport {
  Machine machine;
  std::optional<int64_t> free_memory_bytes;
  GpuListing gpus;
  bool built_with_cuda = false;
  // As many as CUDA can use.
  int cuda_devices = 0;
  std::map<std::string, std::string> software;
  std::vector<MachineProblem> problems;

  // Each names its GPU.
  std::vector<Diagnostic> problem_texts() const;
};

// It watches the machine for about a second. Throws Error if the worker cannot start.
DoctorReport examine_machine();

}  // namespace gradmark
