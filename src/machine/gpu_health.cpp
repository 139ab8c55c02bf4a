#include "machine/gpu_health.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/among.h"
#include "base/units.h"

namespace gradmark {

std::vector<std::string> health_warnings(const Gpu& gpu, const GpuHealth& before, const GpuHealth& after,
                                         int own_processes) {
  std::vector<std::string> warnings;
  const auto warn = [&](std::string_view cause, std::string_view remedy) {
    warnings.push_back(fmt::format("{} {}; {}", gpu.name, cause, remedy));
  };
  if (const int others = std::max(before.processes, after.processes).value_or(0) - own_processes; others > 0) {
    warn(fmt::format("is also used by {} other process{}", others, others == 1 ? "" : "es"),
         "stop what nvidia-smi lists, or choose another --device");
  }
  for (const auto& [count, kind] : {std::pair{&GpuHealth::corrected_errors, "corrected ECC error"},
                                    std::pair{&GpuHealth::uncorrected_errors, "uncorrected ECC error"}}) {
    const auto& first = before.*count;
    const auto& last = after.*count;
    if (first && last > first)
      warn("had " + format_count(last.value_or(0) - *first, kind), "its memory may be failing, so run `dcgmi diag`");
  }
  if (!after.xids.empty())
    warn(fmt::format("reported Xid {}", fmt::join(after.xids, ", ")), "see dmesg, and NVIDIA's list of Xid errors");
  if (after.pcie_width && after.pcie_width < after.pcie_max_width) {
    warn(fmt::format("has a PCIe link of x{} where x{} is possible", *after.pcie_width,
                     after.pcie_max_width.value_or(0)),
         "reseat the card, or move it to a wider slot");
  }
  // A card with no bridge has all its links down, and so has one under MIG.
  if (!after.nvlinks_down.empty() && !(before.nvlinks_up.empty() && after.nvlinks_up.empty())) {
    warn(fmt::format("has NVLink {} down", fmt::join(after.nvlinks_down, ", ")),
         "see `nvidia-smi nvlink -s`, and check the bridges and the fabric manager");
  }
  if (after.licensed == false)
    warn("is a vGPU with no licence, and the driver slows those down", "check nvidia-gridd and the licence server");
  if (gpu.power_limit_watts && gpu.power_limit_watts < gpu.default_power_limit_watts) {
    warn(fmt::format("is limited to {:.0f} W of its usual {:.0f} W", *gpu.power_limit_watts,
                     gpu.default_power_limit_watts.value_or(0)),
         "raise that with `nvidia-smi --power-limit`");
  }
  return warnings;
}

std::string throttling_remedy(const std::vector<std::string>& reasons) {
  const auto has = [&](std::string_view reason) { return is_among(reason, reasons); };
  if (has("heat")) return "check the airflow and the fans";
  if (has("power brake") || has("hardware slowdown")) return "check the power supply and the cooling";
  if (has("clock setting")) return "undo that with `nvidia-smi --reset-applications-clocks` and `--reset-gpu-clocks`";
  return "that is usual under full load, most of all on low-power cards, and only a higher power limit changes it";
}

}  // namespace gradmark
