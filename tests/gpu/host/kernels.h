#pragma once

#include "device/kernels.h"
#include "gpu/host/blocks.h"

namespace gradmark::host {

// Runs the kernel's own source, with what NVRTC would get as literals in variables. `clock` is the device's, in
// seconds. Throws if the spec does not fit the kernel's parameters.
void run_kernel(const KernelSpec& spec, int blocks, std::span<void*> addresses, const Faults& faults, double clock);

}  // namespace gradmark::host
