#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "machine/gpu.h"

namespace gradmark {

// The machine as this process sees it.
struct Machine {
  std::string host;
  std::string architecture;
  std::optional<std::string> cpu;
  // The one that the engine uses, which may be less than the CPU has.
  std::optional<std::string> instruction_set;
  // Logical CPUs that are online, and those in the affinity mask.
  std::optional<int> cores;
  std::string affinity;
  std::optional<int64_t> memory_bytes;
  std::string kernel;
  std::optional<std::string> os;
  // Null if none was detected.
  std::optional<std::string> container;
  std::optional<std::string> virtual_machine;
  // The control group's limits; null if it sets none.
  std::optional<double> cpu_quota;
  std::optional<int64_t> memory_limit_bytes;
  std::optional<std::string> huge_pages;
  // The one that the case computes on.
  std::optional<Gpu> gpu;
};

Machine describe_machine();
std::string host_name();

}  // namespace gradmark
