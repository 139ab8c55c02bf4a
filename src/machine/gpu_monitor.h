#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "machine/cpu.h"
#include "machine/gpu.h"

// NVIDIA's management library, loaded at run time. Any reading may be missing.
namespace gradmark {

struct GpuListing {
  // Why there is no list, as "cause; way out".
  std::optional<Diagnostic> problem;
  bool has_library = false;
  std::optional<std::string> driver;
  // The newest CUDA that the driver runs, as 1000 * major + 10 * minor.
  std::optional<int> cuda_version;
  // Each board is followed by its MIG instances.
  std::vector<Gpu> gpus;
  // The numbers of boards that the driver counts, and that have fallen off the bus.
  std::vector<int> lost;
  // By a board's UUID, the cores of its NUMA node, where that is known.
  std::map<std::string, Cores> near_cores;
};

GpuListing list_gpus();

// Under MIG, only the memory and the two shares from GPM are the instance's own.
struct GpuReading {
  std::optional<double> percent, sm_percent, tensor_percent;
  std::optional<double> memory_bytes;
  std::optional<double> watts;
  // Since the driver was loaded.
  std::optional<double> joules;
  std::optional<double> sm_mhz, memory_mhz, celsius;
  // What holds the clocks down. An idle GPU has no such reason.
  std::optional<std::vector<std::string>> throttle_reasons;
};

struct GpuHealth {
  bool lost = false;
  // Those that compute on it. Inside a container their numbers mean nothing, so they are only counted.
  std::optional<int> processes;
  // Since the driver was loaded.
  std::optional<int64_t> corrected_errors, uncorrected_errors;
  // Since the monitor was made.
  std::vector<int64_t> xids;
  std::optional<int> pcie_width, pcie_max_width;
  std::vector<int> nvlinks_up, nvlinks_down;
  // For a vGPU only.
  std::optional<bool> licensed;
};

class GpuMonitor {
 public:
  virtual ~GpuMonitor() = default;

  virtual GpuReading read() = 0;
  virtual GpuHealth health() = 0;
};

// Null if NVML has no device with that UUID.
std::unique_ptr<GpuMonitor> monitor_gpu(const std::string& uuid);

}  // namespace gradmark
