#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/clock.h"

// libnvidia-ml.so.1 for the machine that the JSON file $STAND_IN_NVML describes; tests/gpu/machines.py writes those.
// A key that a device lacks is a call that it does not support. A handle points at a device's JSON.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): nvml.h names them.
namespace {

using Json = nlohmann::json;

Json machine;
double loaded_at = 0;

double age() { return gradmark::now() - loaded_at; }
Json& json_of(void* handle) { return *static_cast<Json*>(handle); }

template <class Fill>
nvmlReturn_t with(void* handle, const char* key, const Fill& fill) {
  Json& device = json_of(handle);
  if (age() > device.value("lost_after", 1e9)) return NVML_ERROR_GPU_IS_LOST;
  if (!device.contains(key)) return NVML_ERROR_NOT_SUPPORTED;
  fill(device[key]);
  return NVML_SUCCESS;
}

template <class Number>
nvmlReturn_t number(void* handle, const char* key, Number* out, double factor = 1) {
  return with(handle, key, [&](double value) { *out = static_cast<Number>(static_cast<int64_t>(value * factor)); });
}

nvmlReturn_t text(void* handle, const char* key, char* out, unsigned room) {
  return with(handle, key, [&](const std::string& value) { std::snprintf(out, room, "%s", value.c_str()); });
}

nvmlReturn_t element(Json& list, unsigned index, nvmlDevice_t* out) {
  if (index >= list.size() || list[index].is_null()) return NVML_ERROR_NOT_FOUND;
  *out = reinterpret_cast<nvmlDevice_t>(&list[index]);
  return NVML_SUCCESS;
}

}  // namespace

extern "C" {

nvmlReturn_t nvmlInit_v2() {
  const char* file = std::getenv("STAND_IN_NVML");
  if (file == nullptr) return NVML_ERROR_DRIVER_NOT_LOADED;
  machine = Json::parse(std::ifstream(file));
  loaded_at = gradmark::now();
  return machine.value("start_error", NVML_SUCCESS);
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* out, unsigned room) { return text(&machine, "driver", out, room); }
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* out) { return number(&machine, "cuda", out); }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* out) {
  return with(&machine, "gpus", [&](const Json& gpus) { *out = gpus.size(); });
}
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* out) {
  if (index < machine["gpus"].size() && machine["gpus"][index].contains("gone")) return NVML_ERROR_GPU_IS_LOST;
  return element(machine["gpus"], index, out);
}
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t d, char* out, unsigned room) { return text(d, "name", out, room); }
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t d, char* out, unsigned room) { return text(d, "uuid", out, room); }
nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t d, char* out, unsigned room) { return text(d, "serial", out, room); }
nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t d, char* out, unsigned room) { return text(d, "vbios", out, room); }
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t d, nvmlPciInfo_t* out) {
  return text(d, "pci_address", out->busId, sizeof out->busId);
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t d, unsigned* out) {
  return number(d, "pcie_generation", out);
}
nvmlReturn_t nvmlDeviceGetVirtualizationMode(nvmlDevice_t d, nvmlGpuVirtualizationMode_t* out) {
  return number(d, "virtualization", out);
}
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t d, unsigned* out) {
  return number(d, "power_limit", out, 1000);
}
nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t d, unsigned* out) {
  return number(d, "default_power_limit", out, 1000);
}
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t d, unsigned* out) { return number(d, "watts", out, 1000); }
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t d, unsigned long long* out) {
  return number(d, "watts", out, 1000 * age());
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t d, nvmlClockType_t /*type*/, unsigned* out) {
  return number(d, "max_sm_mhz", out);
}
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t d, nvmlClockType_t type, unsigned* out) {
  return number(d, type == NVML_CLOCK_MEM ? "memory_mhz" : "sm_mhz", out);
}
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t d, nvmlTemperatureSensors_t /*sensor*/, unsigned* out) {
  return number(d, "celsius", out);
}
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t d, nvmlUtilization_t* out) {
  return number(d, "percent", &out->gpu);
}
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t d, unsigned long long* out) {
  return number(d, "reasons", out);
}
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t d, unsigned long long* out) {
  return number(d, "reasons", out);
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t d, unsigned* out) {
  const nvmlReturn_t code = number(d, "width", out);
  with(d, "later_width", [&](int width) { json_of(d)["width"] = width; });
  return code;
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t d, unsigned* out) { return number(d, "max_width", out); }
nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t d, unsigned* out) { return number(d, "id", out); }
nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t d, nvmlDeviceAttributes_t* out) {
  return number(d, "sms", &out->multiprocessorCount);
}
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t d, unsigned* out) {
  return with(d, "instances", [&](const Json&) { *out = 7; });
}
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t d, unsigned index, nvmlDevice_t* out) {
  return element(json_of(d)["instances"], index, out);
}

nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t d, unsigned words, unsigned long* mask) {
  return with(d, "cores", [&](const std::vector<unsigned>& cores) {
    std::fill_n(mask, words, 0);
    for (const unsigned core : cores) mask[core / 64] |= 1UL << (core % 64);
  });
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t d, unsigned* current, unsigned* pending) {
  return with(d, "instances", [&](const Json&) { *current = *pending = NVML_DEVICE_MIG_ENABLE; });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t d, nvmlMemory_t* out) {
  number(d, "used_mib", &out->used, 0x1p20);
  return number(d, "memory_mib", &out->total, 0x1p20);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t d, int* major, int* minor) {
  return with(d, "capability", [&](int value) { *major = value / 10, *minor = value % 10; });
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t d, nvmlMemoryErrorType_t type, nvmlEccCounterType_t /*counter*/,
                                         unsigned long long* out) {
  const bool uncorrected = json_of(d).value("errors_are_uncorrected", false);
  return number(d, "errors_a_second", out, (type != NVML_MEMORY_ERROR_TYPE_CORRECTED) == uncorrected ? age() : 0);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t d, unsigned* count,
                                                     nvmlProcessInfo_t* /*processes*/) {
  const unsigned room = *count;
  const nvmlReturn_t code = number(d, "processes", count);
  return code == NVML_SUCCESS && *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : code;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t d, unsigned link, nvmlEnableState_t* out) {
  const Json links = json_of(d).value("nvlinks", Json::array());
  if (link >= links.size()) return NVML_ERROR_NOT_SUPPORTED;
  *out = links[link] ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
  with(d, "later_nvlinks", [&](const Json& later) { json_of(d)["nvlinks"][link] = later.at(link); });
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGridLicensableFeatures_v4(nvmlDevice_t d, nvmlGridLicensableFeatures_t* out) {
  out->isGridLicenseSupported = out->licensableFeaturesCount = 1;
  return number(d, "licensed", &out->gridLicensableFeatures[0].featureState);
}

// An event set and a GPM sample each hold the handle of the device that they were last used with.
nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* out) {
  return *out = reinterpret_cast<nvmlEventSet_t>(new void*()), NVML_SUCCESS;
}
nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) { return delete reinterpret_cast<void**>(set), NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t d, unsigned long long /*types*/, nvmlEventSet_t set) {
  return *reinterpret_cast<void**>(set) = d, NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* event, unsigned /*timeout*/) {
  void* device = *reinterpret_cast<void**>(set);
  if (number(device, "xid", &event->eventData) != NVML_SUCCESS) return NVML_ERROR_TIMEOUT;
  json_of(device).erase("xid");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t d, nvmlGpmSupport_t* out) {
  return number(d, "gpm", &out->isSupportedDevice);
}
nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* out) {
  return *out = reinterpret_cast<nvmlGpmSample_t>(new void*()), NVML_SUCCESS;
}
nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) { return delete reinterpret_cast<void**>(sample), NVML_SUCCESS; }
nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t d, nvmlGpmSample_t sample) {
  return *reinterpret_cast<void**>(sample) = d, NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t d, unsigned id, nvmlGpmSample_t sample) {
  for (Json& instance : json_of(d)["instances"]) {
    if (!instance.is_null() && instance["id"] == id)
      return nvmlGpmSampleGet(reinterpret_cast<nvmlDevice_t>(&instance), sample);
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* query) {
  if (query->version != NVML_GPM_METRICS_GET_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  for (unsigned i = 0; i < query->numMetrics; ++i) {
    nvmlGpmMetric_t& metric = query->metrics[i];
    metric.nvmlReturn =
        number(*reinterpret_cast<void**>(query->sample2),
               metric.metricId == NVML_GPM_METRIC_SM_UTIL ? "sm_percent" : "tensor_percent", &metric.value);
  }
  return NVML_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
