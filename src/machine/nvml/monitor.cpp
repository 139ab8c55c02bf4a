#include <array>
#include <utility>

#include "base/clock.h"
#include "machine/gpu_monitor.h"
#include "machine/nvml/library.h"

// Newer headers deprecate calls that are the only ones in older drivers.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace gradmark {
namespace nvml {
namespace {

std::vector<std::string> reasons_in(Count mask) {
  constexpr std::array kReasons{
      std::pair{nvmlClocksThrottleReasonSwPowerCap, "power cap"},
      std::pair{nvmlClocksThrottleReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown, "heat"},
      std::pair{nvmlClocksThrottleReasonHwPowerBrakeSlowdown, "power brake"},
      std::pair{nvmlClocksThrottleReasonHwSlowdown, "hardware slowdown"},
      std::pair{nvmlClocksThrottleReasonApplicationsClocksSetting, "clock setting"}};
  std::vector<std::string> reasons;
  for (const auto& [bits, name] : kReasons) {
    if ((mask & bits) != 0) reasons.emplace_back(name);
  }
  return reasons;
}

// Hopper's performance counters, which work under MIG too.
class Gpm {
 public:
  explicit Gpm(const Device& device) : board_(device.board) {
    nvmlGpmSupport_t support{.version = NVML_GPM_SUPPORT_VERSION};
    if (GRADMARK_NVML(nvmlGpmQueryDeviceSupport)(board_, &support) != NVML_SUCCESS || support.isSupportedDevice == 0)
      return;
    if (device.facts.is_mig_instance()) {
      instance_ = GRADMARK_NVML(nvmlDeviceGetGpuInstanceId).get<unsigned>(device.handle);
      if (!instance_) return;
    }
    for (nvmlGpmSample_t& sample : samples_) GRADMARK_NVML(nvmlGpmSampleAlloc)(&sample);
  }
  Gpm(const Gpm&) = delete;
  Gpm& operator=(const Gpm&) = delete;
  ~Gpm() {
    for (nvmlGpmSample_t sample : samples_) {
      if (sample != nullptr) GRADMARK_NVML(nvmlGpmSampleFree)(sample);
    }
  }

  // Since the last call.
  void read(GpuReading& reading) {
    if (samples_[0] == nullptr || samples_[1] == nullptr) return;
    std::swap(samples_[0], samples_[1]);
    const nvmlReturn_t code = instance_ ? GRADMARK_NVML(nvmlGpmMigSampleGet)(board_, *instance_, samples_[1])
                                        : GRADMARK_NVML(nvmlGpmSampleGet)(board_, samples_[1]);
    const auto before = std::exchange(sampled_, code == NVML_SUCCESS ? std::optional(now()) : std::nullopt);
    // The counters move every 100 ms.
    if (!before || !sampled_ || *sampled_ - *before <= 0.1) return;
    // Newer drivers have made this structure longer without changing its version.
    std::vector<nvmlGpmMetricsGet_t> room(4);
    nvmlGpmMetricsGet_t& query = room[0];
    query = {.version = NVML_GPM_METRICS_GET_VERSION, .numMetrics = 2, .sample1 = samples_[0], .sample2 = samples_[1]};
    query.metrics[0].metricId = NVML_GPM_METRIC_SM_UTIL;
    query.metrics[1].metricId = NVML_GPM_METRIC_ANY_TENSOR_UTIL;
    if (GRADMARK_NVML(nvmlGpmMetricsGet)(&query) != NVML_SUCCESS) return;
    if (query.metrics[0].nvmlReturn == NVML_SUCCESS) reading.sm_percent = query.metrics[0].value;
    if (query.metrics[1].nvmlReturn == NVML_SUCCESS) reading.tensor_percent = query.metrics[1].value;
  }

 private:
  nvmlDevice_t board_;
  std::optional<unsigned> instance_;
  std::array<nvmlGpmSample_t, 2> samples_{};
  std::optional<double> sampled_;
};

class Monitor final : public GpuMonitor {
 public:
  explicit Monitor(const Device& device)
      : device_(device),
        gpm_(device),
        events_(GRADMARK_NVML(nvmlEventSetCreate).get<nvmlEventSet_t>().value_or(nullptr)) {
    if (events_ != nullptr)
      GRADMARK_NVML(nvmlDeviceRegisterEvents)(device.board, nvmlEventTypeXidCriticalError, events_);
  }
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() override {
    if (events_ != nullptr) GRADMARK_NVML(nvmlEventSetFree)(events_);
  }

  GpuReading read() override {
    nvmlDevice_t board = device_.board;
    GpuReading reading{.watts = scaled(GRADMARK_NVML(nvmlDeviceGetPowerUsage).get<unsigned>(board), 1e-3),
                       .joules = scaled(GRADMARK_NVML(nvmlDeviceGetTotalEnergyConsumption).get<Count>(board), 1e-3),
                       .sm_mhz = GRADMARK_NVML(nvmlDeviceGetClockInfo).get<unsigned>(board, NVML_CLOCK_SM),
                       .memory_mhz = GRADMARK_NVML(nvmlDeviceGetClockInfo).get<unsigned>(board, NVML_CLOCK_MEM),
                       .celsius = GRADMARK_NVML(nvmlDeviceGetTemperature).get<unsigned>(board, NVML_TEMPERATURE_GPU)};
    if (const auto rates = GRADMARK_NVML(nvmlDeviceGetUtilizationRates).get<nvmlUtilization_t>(device_.handle))
      reading.percent = rates->gpu;
    if (const auto memory = GRADMARK_NVML(nvmlDeviceGetMemoryInfo).get<nvmlMemory_t>(device_.handle)) {
      reading.memory_bytes = static_cast<double>(memory->used);
    }
    auto mask = GRADMARK_NVML(nvmlDeviceGetCurrentClocksEventReasons).get<Count>(board);
    if (!mask) mask = GRADMARK_NVML(nvmlDeviceGetCurrentClocksThrottleReasons).get<Count>(board);
    if (mask) reading.throttle_reasons = reasons_in(*mask);
    gpm_.read(reading);
    return reading;
  }

  GpuHealth health() override {
    nvmlDevice_t board = device_.board;
    const auto errors = [&](nvmlMemoryErrorType_t type) {
      return GRADMARK_NVML(nvmlDeviceGetTotalEccErrors).get<Count>(board, type, NVML_VOLATILE_ECC);
    };
    nvmlMemory_t memory{};
    GpuHealth health{.lost = GRADMARK_NVML(nvmlDeviceGetMemoryInfo)(device_.handle, &memory) == NVML_ERROR_GPU_IS_LOST,
                     .processes = processes(),
                     .corrected_errors = errors(NVML_MEMORY_ERROR_TYPE_CORRECTED),
                     .uncorrected_errors = errors(NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
                     .xids = xids(),
                     .pcie_width = GRADMARK_NVML(nvmlDeviceGetCurrPcieLinkWidth).get<unsigned>(board),
                     .pcie_max_width = GRADMARK_NVML(nvmlDeviceGetMaxPcieLinkWidth).get<unsigned>(board),
                     .licensed = licensed()};
    for (int link = 0; link < NVML_NVLINK_MAX_LINKS; ++link) {
      const auto state = GRADMARK_NVML(nvmlDeviceGetNvLinkState).get<nvmlEnableState_t>(board, link);
      if (state) (*state == NVML_FEATURE_ENABLED ? health.nvlinks_up : health.nvlinks_down).push_back(link);
    }
    return health;
  }

 private:
  // Given no room, it says how much it needs.
  std::optional<int> processes() const {
    unsigned count = 0;
    const nvmlReturn_t code = GRADMARK_NVML(nvmlDeviceGetComputeRunningProcesses_v3)(device_.handle, &count, nullptr);
    if (code == NVML_SUCCESS) return 0;
    if (code != NVML_ERROR_INSUFFICIENT_SIZE) return std::nullopt;
    std::vector<nvmlProcessInfo_t> all(count += 8);
    if (GRADMARK_NVML(nvmlDeviceGetComputeRunningProcesses_v3)(device_.handle, &count, all.data()) != NVML_SUCCESS)
      return std::nullopt;
    return count;
  }

  const std::vector<int64_t>& xids() {
    constexpr size_t kMostKept = 100;
    nvmlEventData_t event{};
    while (events_ != nullptr && xids_.size() < kMostKept &&
           GRADMARK_NVML(nvmlEventSetWait_v2)(events_, &event, 0) == NVML_SUCCESS) {
      xids_.push_back(static_cast<int64_t>(event.eventData));
    }
    return xids_;
  }

  std::optional<bool> licensed() const {
    if (!device_.facts.vgpu_profile) return std::nullopt;
    const auto all =
        GRADMARK_NVML(nvmlDeviceGetGridLicensableFeatures_v4).get<nvmlGridLicensableFeatures_t>(device_.board);
    if (!all || all->isGridLicenseSupported == 0) return std::nullopt;
    for (unsigned i = 0; i < std::min<unsigned>(all->licensableFeaturesCount, NVML_GRID_LICENSE_FEATURE_MAX_COUNT);
         ++i) {
      if (all->gridLicensableFeatures[i].featureState != 0) return true;
    }
    return false;
  }

  Device device_;
  Gpm gpm_;
  nvmlEventSet_t events_;
  std::vector<int64_t> xids_;
};

}  // namespace
}  // namespace nvml

std::unique_ptr<GpuMonitor> monitor_gpu(const std::string& uuid) {
  for (const nvml::Device& device : nvml::devices()) {
    if (device.facts.uuid == uuid) return std::make_unique<nvml::Monitor>(device);
  }
  return nullptr;
}

}  // namespace gradmark
