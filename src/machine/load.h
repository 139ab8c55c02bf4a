#pragma once

#include <optional>
#include <string_view>

#include "machine/cpu.h"

namespace gradmark {

// Seconds of CPU time since boot, summed over some cores. Subtract two readings.
struct CoreTimes {
  double busy = 0;
  // Taken by the hypervisor for other guests.
  double stolen = 0;
};

// From the text of /proc/stat.
std::optional<CoreTimes> core_times(std::string_view stat, const Cores& cores);

// In percent of the cores in this thread's affinity mask.
struct Load {
  double own_percent = 0;
  // The kernel counts these in ticks, so a short time has none.
  std::optional<double> others_percent;
  std::optional<double> stolen_percent;
};

class LoadMeter {
 public:
  LoadMeter();
  // Since it was made, or last asked.
  Load lap();

 private:
  Cores cores_;
  std::optional<CoreTimes> all_;
  double own_;
  double start_;
};

double thread_cpu_seconds();

// Seconds since this process was started.
std::optional<double> process_age();

}  // namespace gradmark
