#pragma once

#include <cstdint>
#include <optional>

namespace gradmark {

std::optional<int64_t> total_memory();

// What this process could still take without swapping or being killed: the least that the kernel, the control group
// and `ulimit -v` allow.
std::optional<int64_t> available_memory();

// This process's resident memory now, and the most that it has been.
std::optional<int64_t> resident_memory();
std::optional<int64_t> peak_resident_memory();
// Gives back what has been freed, and starts the peak anew.
void reset_peak_resident_memory();

}  // namespace gradmark
