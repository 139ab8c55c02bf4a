#include "machine/gpu_health.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/contains.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

HealthFinding finding_about(const Gpu& gpu, HealthKind kind, bool is_fault, std::string_view cause,
                            std::string_view remedy) {
  return {kind,
          is_fault ? Severity::kFault : Severity::kWarning,
          {fmt::format("{} {}", gpu.name, cause), std::string(remedy)}};
}

// A T4 is at home in a slot of x8, so only a link that narrows is a fault.
std::optional<HealthFinding> examine_pcie(const Gpu& gpu, const GpuHealth& before, const GpuHealth& after) {
  if (!after.pcie_width) return std::nullopt;
  const int width = *after.pcie_width;
  if (width < before.pcie_width) {
    return finding_about(gpu, HealthKind::kPcieLink, true,
                         fmt::format("had its PCIe link drop from x{} to x{}", before.pcie_width.value_or(0), width),
                         "reseat the card, and check its riser");
  }
  if (width >= after.pcie_max_width.value_or(0)) return std::nullopt;
  return finding_about(
      gpu, HealthKind::kPcieLink, false,
      fmt::format("has a PCIe link of x{} where x{} is possible", width, after.pcie_max_width.value_or(0)),
      "unless its slot is that narrow, reseat the card");
}

// An H100 PCIe uses 12 of its 18 links. A card with no bridge has them all down, and so has one under MIG.
std::optional<HealthFinding> examine_nvlinks(const Gpu& gpu, const GpuHealth& before, const GpuHealth& after) {
  constexpr std::string_view kRemedy = "see `nvidia-smi nvlink -s`, and check the bridges and the fabric manager";
  std::vector<int> dropped = after.nvlinks_down;
  std::erase_if(dropped, [&](int link) { return !contains(before.nvlinks_up, link); });
  if (!dropped.empty()) {
    return finding_about(gpu, HealthKind::kNvlink, true, fmt::format("had NVLink {} go down", fmt::join(dropped, ", ")),
                         kRemedy);
  }
  if (after.nvlinks_down.empty() || after.nvlinks_up.empty()) return std::nullopt;
  return finding_about(gpu, HealthKind::kNvlink, false,
                       fmt::format("has NVLink {} down", fmt::join(after.nvlinks_down, ", ")),
                       fmt::format("PCIe cards leave some idle, and otherwise {}", kRemedy));
}

}  // namespace

std::vector<HealthFinding> examine_health(const Gpu& gpu, const GpuHealth& before, const GpuHealth& after,
                                          int own_processes) {
  std::vector<HealthFinding> findings;
  const auto add = [&](HealthKind kind, bool is_fault, std::string_view cause, std::string_view remedy) {
    findings.push_back(finding_about(gpu, kind, is_fault, cause, remedy));
  };
  if (const int others = std::max(before.processes, after.processes).value_or(0) - own_processes; others > 0) {
    add(HealthKind::kOtherProcess, false,
        fmt::format("is also used by {} other process{}", others, others == 1 ? "" : "es"),
        "stop what nvidia-smi lists, or choose another --device");
  }
  for (const bool uncorrected : {false, true}) {
    const auto count = uncorrected ? &GpuHealth::uncorrected_errors : &GpuHealth::corrected_errors;
    const auto& first = before.*count;
    const auto& last = after.*count;
    if (!first || last <= first) continue;
    add(uncorrected ? HealthKind::kUncorrectedEcc : HealthKind::kCorrectedEcc, uncorrected,
        "had " + format_count(last.value_or(0) - *first, uncorrected ? "uncorrected ECC error" : "corrected ECC error"),
        "its memory may be failing, so run `dcgmi diag`");
  }
  if (!after.xids.empty()) {
    add(HealthKind::kXid, std::ranges::any_of(after.xids, is_hardware_xid),
        fmt::format("reported Xid {}", fmt::join(after.xids, ", ")), "see dmesg, and NVIDIA's list of Xid errors");
  }
  for (const auto& link : {examine_pcie(gpu, before, after), examine_nvlinks(gpu, before, after)}) {
    if (link) findings.push_back(*link);
  }
  if (after.licensed == false) {
    add(HealthKind::kLicense, false, "is a vGPU with no licence, and the driver slows those down",
        "check nvidia-gridd and the licence server");
  }
  if (gpu.power_limit_watts && gpu.power_limit_watts < gpu.default_power_limit_watts) {
    add(HealthKind::kPowerLimit, false,
        fmt::format("is limited to {:.0f} W of its usual {:.0f} W", *gpu.power_limit_watts,
                    gpu.default_power_limit_watts.value_or(0)),
        "raise that with `nvidia-smi --power-limit`");
  }
  return findings;
}

// 48, 94 and 95 are uncorrected ECC errors, 74 is an NVLink error, and 79 a GPU that has fallen off the bus.
bool is_hardware_xid(int64_t xid) { return contains(std::array<int64_t, 5>{48, 74, 79, 94, 95}, xid); }

HealthFinding throttling_finding(const std::vector<std::string>& reasons, Diagnostic text) {
  for (const auto& [reason, kind] : {std::pair{"heat", HealthKind::kHeat},
                                     {"power brake", HealthKind::kPowerBrake},
                                     {"hardware slowdown", HealthKind::kHardwareSlowdown}}) {
    if (contains(reasons, reason)) return {kind, Severity::kFault, std::move(text)};
  }
  return {contains(reasons, "clock setting") ? HealthKind::kClockSetting : HealthKind::kPowerCap, Severity::kWarning,
          std::move(text)};
}

std::string throttling_remedy(const std::vector<std::string>& reasons) {
  const auto has = [&](std::string_view reason) { return contains(reasons, reason); };
  if (has("heat")) return "check the airflow and the fans";
  if (has("power brake") || has("hardware slowdown")) return "check the power supply and the cooling";
  if (has("clock setting")) return "undo that with `nvidia-smi --reset-applications-clocks` and `--reset-gpu-clocks`";
  return "that is usual under full load, most of all on low-power cards, and only a higher power limit changes it";
}

}  // namespace gradmark
