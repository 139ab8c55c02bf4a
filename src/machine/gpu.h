#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostic.h"

namespace gradmark {

// A whole GPU, or a MIG instance of one.
struct Gpu {
  std::string name;
  // "GPU-..." or "MIG-...".
  std::string uuid;
  // The same as `uuid`, except for a MIG instance.
  std::string board_uuid;
  // Such as "2g.10gb" and "A100-2-10C".
  std::optional<std::string> mig_profile;
  std::optional<std::string> vgpu_profile;
  // A board that is divided into instances, and cannot be used whole.
  bool mig_enabled = false;
  // 75 for compute capability 7.5.
  std::optional<int> capability;
  std::optional<int> multiprocessors;
  std::optional<int64_t> memory_bytes;
  // These are the board's.
  std::optional<int64_t> board_memory_bytes;
  std::optional<double> power_limit_watts;
  std::optional<double> default_power_limit_watts;
  std::optional<int> max_sm_mhz;
  // As nvidia-smi numbers the boards.
  std::optional<int> index;
  std::optional<std::string> serial, pci_address, vbios;
  // The newest that both the card and its slot have.
  std::optional<int> pcie_generation;

  bool is_mig_instance() const { return uuid != board_uuid; }
};

// Adds what NVML knows to what CUDA says of a device. They number devices differently, so the UUID decides. CUDA may
// give a MIG instance its board's UUID; `selector`, its entry in CUDA_VISIBLE_DEVICES, then tells which one it is.
Gpu identify_gpu(Gpu from_cuda, const std::vector<Gpu>& from_nvml, std::string_view selector);

// CUDA_VISIBLE_DEVICES, if it is set. Set to nothing, it hides every GPU.
std::optional<std::string> visible_devices();

// What processes can be given: each MIG instance, and each board that is not divided.
std::vector<Gpu> usable_gpus(const std::vector<Gpu>& from_nvml,
                             const std::optional<std::string>& visible = visible_devices());

// Why CUDA has no device, as "cause; way out". Versions are 1000 * major + 10 * minor, and 0 for no driver.
Diagnostic explain_no_gpu(int driver_version, int runtime_version, std::string_view cuda_message);

}  // namespace gradmark
