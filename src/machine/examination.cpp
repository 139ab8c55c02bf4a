#include "machine/examination.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "base/io/pseudo_files.h"
#include "base/process/environment.h"
#include "base/text/units.h"
#include "machine/device_spec.h"
#include "machine/gpu_health.h"
#include "machine/load.h"
#include "machine/memlock.h"
#include "machine/memory.h"

namespace gradmark {
namespace {

constexpr const char* kForALostGpu = "see dmesg, and check its power and seating";

std::vector<Diagnostic> examine_cpus(const Machine& machine) {
  std::vector<Diagnostic> problems;
  LoadMeter meter;
  std::this_thread::sleep_for(std::chrono::milliseconds(600));
  const Load load = meter.lap();
  if (load.others_percent > 10)
    problems.push_back({fmt::format("other processes take {:.0f}% of these cores", load.others_percent.value_or(0)),
                        "stop them, or choose idle ones with --device cpu:CORES"});
  if (load.stolen_percent > 5)
    problems.push_back({fmt::format("the hypervisor takes {:.0f}% of these cores", load.stolen_percent.value_or(0)),
                        "use an instance with dedicated cores"});
  if (machine.cpu_quota && *machine.cpu_quota < static_cast<double>(allowed_cores().size())) {
    problems.push_back({fmt::format("the control group allows {:g} of the {} in the mask, and pauses work beyond that",
                                    *machine.cpu_quota, format_count(std::ssize(allowed_cores()), "core")),
                        "raise the CPU limit, or give it whole cores of its own"});
  }
  if (auto binding = binding_warning()) problems.push_back(std::move(*binding));
  const auto governor =
      read_pseudo_file(fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/scaling_governor", allowed_cores().front()));
  if (governor && governor != "performance") {
    problems.push_back({fmt::format("the CPU's governor is '{}', which slows short bursts of work", *governor),
                        "run `cpupower frequency-set -g performance`"});
  }
  if (machine.huge_pages == "never")
    problems.push_back({"transparent huge pages are off, which slows the CPU engines",
                        "write madvise to /sys/kernel/mm/transparent_hugepage/enabled"});
  return problems;
}

void examine_gpu(const Gpu& gpu, const GpuListing& listing, std::vector<MachineProblem>& problems) {
  const auto add = [&](const Diagnostic& text, bool is_fault) {
    problems.push_back({text, is_fault, gpu.uuid.empty() ? std::nullopt : std::optional(gpu.uuid)});
  };
  const auto add_findings = [&](const std::vector<HealthFinding>& findings) {
    for (const HealthFinding& finding : findings) add(finding.text, finding.severity == Severity::kFault);
  };
  const auto monitor = monitor_gpu(gpu.uuid);
  if (!monitor) return;
  GpuHealth health = monitor->health();
  // A board's faults are told once, and its processes by the instance that they run on.
  if (gpu.is_mig_instance())
    return add_findings(examine_health({.name = gpu.name}, {}, {.processes = health.processes}, 0));
  if (gpu.mig_enabled) health.processes.reset();
  if (health.lost) {
    const std::string name = gpu.uuid.empty() ? fmt::format("GPU {}", gpu.index.value_or(0)) : gpu.name;
    add({name + " has fallen off the bus", kForALostGpu}, true);
  }
  add_findings(examine_health(gpu, {.uncorrected_errors = 0}, health, 0));
  if (const auto reasons = monitor->read().throttle_reasons; reasons && !reasons->empty()) {
    add_findings({throttling_finding(
        *reasons, {fmt::format("{} is throttled ({})", gpu.name, join(*reasons, ", ")), throttling_remedy(*reasons)})});
  }
  if (gpu.mig_enabled && std::ranges::count(listing.gpus, gpu.uuid, &Gpu::board_uuid) == 1) {
    add({gpu.name + " is in MIG mode with no instance, so nothing can run on it",
         "make some with `nvidia-smi mig -cgi PROFILE -C`"},
        true);
  }
}

}  // namespace

std::vector<MachineProblem> find_problems(const Machine& machine, const GpuListing& listing) {
  std::vector<MachineProblem> problems;
  for (const Diagnostic& text : examine_cpus(machine)) problems.push_back({text});
  if (listing.problem && (listing.has_library || has_nvidia_driver()))
    problems.push_back({*listing.problem, listing.has_library && has_nvidia_driver()});
  for (const int index : listing.lost)
    problems.push_back({{fmt::format("GPU {} has fallen off the bus", index), kForALostGpu}, true});
  for (const Gpu& gpu : listing.gpus) examine_gpu(gpu, listing, problems);
  if (auto memlock = memlock_warning(); memlock && !listing.gpus.empty()) problems.push_back({std::move(*memlock)});
  if (environment_variable("CUDA_LAUNCH_BLOCKING").value_or("0") != "0")
    problems.push_back({{"CUDA_LAUNCH_BLOCKING makes the host wait for every kernel", "unset it"}});
  if (const auto free = available_memory(); free && *free < 3'000'000'000) {
    problems.push_back({{fmt::format("only {} of memory is free, which is little for training",
                                     format_bytes(static_cast<double>(*free))),
                         "free some, or raise the limit"}});
  }
  return problems;
}

}  // namespace gradmark
