#pragma once

#include <string>
#include <vector>

#include "machine/gpu_monitor.h"
#include "machine/health_finding.h"

namespace gradmark {

// What would spoil a measurement. Errors and lost links count from `before`. `own_processes` are expected on the
// device.
std::vector<HealthFinding> examine_health(const Gpu& gpu, const GpuHealth& before, const GpuHealth& after,
                                          int own_processes);

// Whether it reports an uncorrected ECC error or a lost link. A program or the driver can cause the others.
bool is_hardware_xid(int64_t xid);

// By the gravest of GpuReading::throttle_reasons.
HealthFinding throttling_finding(const std::vector<std::string>& reasons, Diagnostic text);

// The way out, for GpuReading::throttle_reasons.
std::string throttling_remedy(const std::vector<std::string>& reasons);

}  // namespace gradmark
