#include <fmt/format.h>

#include <array>
#include <utility>

#include "machine/gpu_monitor.h"
#include "machine/nvml/library.h"

namespace gradmark {
namespace nvml {
namespace {

template <class Function, class... Arguments>
std::optional<std::string> text_from(const Function& function, Arguments... arguments) {
  std::array<char, NVML_DEVICE_NAME_V2_BUFFER_SIZE + 1> text{};
  if (function(arguments..., text.data(), NVML_DEVICE_NAME_V2_BUFFER_SIZE) != NVML_SUCCESS) return std::nullopt;
  return text.data();
}

void name_device(nvmlDevice_t handle, Gpu& gpu) {
  gpu.name = text_from(GRADMARK_NVML(nvmlDeviceGetName), handle).value_or("an unnamed GPU");
  gpu.uuid = text_from(GRADMARK_NVML(nvmlDeviceGetUUID), handle).value_or("");
  const auto memory = GRADMARK_NVML(nvmlDeviceGetMemoryInfo).get<nvmlMemory_t>(handle);
  gpu.memory_bytes = memory ? std::optional<int64_t>(memory->total) : std::nullopt;
}

Gpu describe_board(nvmlDevice_t board) {
  Gpu gpu;
  name_device(board, gpu);
  gpu.board_uuid = gpu.uuid;
  gpu.board_memory_bytes = gpu.memory_bytes;
  int major = 0;
  if (const auto minor = GRADMARK_NVML(nvmlDeviceGetCudaComputeCapability).get<int>(board, &major))
    gpu.capability = 10 * major + *minor;
  unsigned mode = NVML_DEVICE_MIG_DISABLE;
  gpu.mig_enabled = GRADMARK_NVML(nvmlDeviceGetMigMode).get<unsigned>(board, &mode) && mode == NVML_DEVICE_MIG_ENABLE;
  if (GRADMARK_NVML(nvmlDeviceGetVirtualizationMode).get<nvmlGpuVirtualizationMode_t>(board) ==
      NVML_GPU_VIRTUALIZATION_MODE_VGPU) {
    // "GRID A100-2-10C"
    const std::string rest = gpu.name.substr(gpu.name.find(' ') + 1);
    gpu.vgpu_profile = rest.substr(0, rest.find(" MIG "));
  }
  gpu.power_limit_watts = scaled(GRADMARK_NVML(nvmlDeviceGetEnforcedPowerLimit).get<unsigned>(board), 1e-3);
  gpu.default_power_limit_watts =
      scaled(GRADMARK_NVML(nvmlDeviceGetPowerManagementDefaultLimit).get<unsigned>(board), 1e-3);
  gpu.max_sm_mhz = GRADMARK_NVML(nvmlDeviceGetMaxClockInfo).get<unsigned>(board, NVML_CLOCK_SM);
  gpu.serial = text_from(GRADMARK_NVML(nvmlDeviceGetSerial), board);
  gpu.vbios = text_from(GRADMARK_NVML(nvmlDeviceGetVbiosVersion), board);
  if (const auto pci = GRADMARK_NVML(nvmlDeviceGetPciInfo_v3).get<nvmlPciInfo_t>(board)) gpu.pci_address = pci->busId;
  gpu.pcie_generation = GRADMARK_NVML(nvmlDeviceGetMaxPcieLinkGeneration).get<unsigned>(board);
  return gpu;
}

Gpu describe_instance(nvmlDevice_t instance, Gpu gpu) {
  name_device(instance, gpu);
  gpu.mig_enabled = false;
  if (const size_t at = gpu.name.find(" MIG "); at != std::string::npos) gpu.mig_profile = gpu.name.substr(at + 5);
  if (const auto attributes = GRADMARK_NVML(nvmlDeviceGetAttributes_v2).get<nvmlDeviceAttributes_t>(instance)) {
    gpu.multiprocessors = attributes->multiprocessorCount;
  }
  return gpu;
}

Cores cores_near(nvmlDevice_t board) {
  constexpr int kBits = 8 * sizeof(unsigned long);
  std::array<unsigned long, 64> mask{};
  Cores cores;
  if (GRADMARK_NVML(nvmlDeviceGetCpuAffinity)(board, unsigned{mask.size()}, mask.data()) != NVML_SUCCESS) return cores;
  for (int core = 0; core < kBits * std::ssize(mask); ++core) {
    if (((mask[core / kBits] >> (core % kBits)) & 1U) != 0) cores.push_back(core);
  }
  return cores;
}

std::vector<int> lost_boards() {
  std::vector<int> lost;
  const unsigned boards = GRADMARK_NVML(nvmlDeviceGetCount_v2).get<unsigned>().value_or(0);
  for (unsigned index = 0; index < boards; ++index) {
    nvmlDevice_t board = nullptr;
    if (GRADMARK_NVML(nvmlDeviceGetHandleByIndex_v2)(index, &board) == NVML_ERROR_GPU_IS_LOST)
      lost.push_back(static_cast<int>(index));
  }
  return lost;
}

Diagnostic explain(nvmlReturn_t code) {
  if (code == NVML_ERROR_LIBRARY_NOT_FOUND)
    return {"libnvidia-ml.so.1 is not installed",
            "it comes with the driver, and a container needs the `utility` capability"};
  if (code == NVML_ERROR_LIB_RM_VERSION_MISMATCH)
    return {"the NVIDIA driver was updated while it was loaded", "reboot"};
  if (code == NVML_ERROR_DRIVER_NOT_LOADED) return {"the NVIDIA driver is not loaded", "check that nvidia-smi works"};
  return {fmt::format("NVML did not start: error {}", static_cast<int>(code)), "check that nvidia-smi works"};
}

}  // namespace

std::vector<Device> devices() {
  std::vector<Device> found;
  const unsigned boards =
      start() == NVML_SUCCESS ? GRADMARK_NVML(nvmlDeviceGetCount_v2).get<unsigned>().value_or(0) : 0;
  for (unsigned index = 0; index < boards; ++index) {
    // A control group may deny us some of the boards.
    const auto board = GRADMARK_NVML(nvmlDeviceGetHandleByIndex_v2).get<nvmlDevice_t>(index);
    if (!board) continue;
    Gpu facts = describe_board(*board);
    facts.index = index;
    found.push_back({facts, *board, *board});
    const unsigned places =
        facts.mig_enabled ? GRADMARK_NVML(nvmlDeviceGetMaxMigDeviceCount).get<unsigned>(*board).value_or(0) : 0;
    for (unsigned place = 0; place < places; ++place) {
      if (const auto instance = GRADMARK_NVML(nvmlDeviceGetMigDeviceHandleByIndex).get<nvmlDevice_t>(*board, place)) {
        found.push_back({describe_instance(*instance, facts), *instance, *board});
      }
    }
  }
  return found;
}

}  // namespace nvml

GpuListing list_gpus() {
  if (const nvmlReturn_t code = nvml::start(); code != NVML_SUCCESS)
    return {nvml::explain(code), code != NVML_ERROR_LIBRARY_NOT_FOUND};
  GpuListing listing{.has_library = true,
                     .driver = nvml::text_from(GRADMARK_NVML(nvmlSystemGetDriverVersion)),
                     .cuda_version = GRADMARK_NVML(nvmlSystemGetCudaDriverVersion).get<int>(),
                     .lost = nvml::lost_boards()};
  for (nvml::Device& device : nvml::devices()) {
    if (!device.facts.is_mig_instance()) listing.near_cores[device.facts.uuid] = nvml::cores_near(device.board);
    listing.gpus.push_back(std::move(device.facts));
  }
  return listing;
}

}  // namespace gradmark
