#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gradmark {

// Means over some time.
struct Readings {
  // Of the cores that the case may use: ours, other processes', and what the hypervisor took.
  std::optional<double> cpu_percent, other_cpu_percent, steal_percent;
  // Of the control group's periods, those in which it ran out of its CPU quota.
  std::optional<double> cpu_throttled_percent;
  // These are the whole machine's.
  std::optional<double> cpu_watts;
  std::optional<double> disk_read_mb_per_second, disk_write_mb_per_second;
  std::optional<double> network_in_mb_per_second, network_out_mb_per_second;

  std::optional<double> gpu_percent, gpu_sm_percent, gpu_tensor_percent, gpu_memory_bytes;
  // These are the whole board's.
  std::optional<double> gpu_watts, gpu_sm_mhz, gpu_memory_mhz, gpu_celsius, gpu_throttled_percent;
  std::vector<std::string> gpu_throttle_reasons;
};

struct TelemetrySample : Readings {
  int rank = 0;
  // Its start, in seconds from the start of the warm-up.
  double at = 0;
  double seconds = 0;
  bool in_window = false;
};

// The readings are means over the timed window, for the whole job.
struct Telemetry : Readings {
  // "nvml", or "events" where NVML has no utilisation.
  std::optional<std::string> gpu_percent_from;
  // Of the devices that compute, and which those are.
  std::optional<double> watts;
  std::optional<std::string> watts_of;
  std::optional<double> samples_per_joule;
  // What the sampling itself took of one core.
  std::optional<double> sampler_percent;
  std::vector<TelemetrySample> series;
};

}  // namespace gradmark
