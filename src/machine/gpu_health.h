#pragma once

#include <string>
#include <vector>

#include "machine/gpu_monitor.h"

namespace gradmark {

// What would spoil a measurement, each as "cause; way out". Errors count from `before`. `own_processes` are expected on
// the device.
std::vector<std::string> health_warnings(const Gpu& gpu, const GpuHealth& before, const GpuHealth& after,
                                         int own_processes);

// The way out, for GpuReading::throttle_reasons.
std::string throttling_remedy(const std::vector<std::string>& reasons);

}  // namespace gradmark
