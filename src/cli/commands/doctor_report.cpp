#include "cli/commands/doctor_report.h"

#include <fmt/format.h>

#include "base/text/units.h"
#include "report/document/table.h"
#include "report/tables/summary.h"

namespace gradmark {
namespace {

std::string bytes_or_unknown(const std::optional<int64_t>& bytes) {
  return bytes ? format_bytes(static_cast<double>(*bytes)) : "unavailable";
}

std::string gpus_table(const std::vector<Gpu>& gpus) {
  Table table{{"GPU", "--device", "memory", "capability", "multiprocessors", "power limit", "vGPU"}};
  for (const Gpu& gpu : gpus) {
    const bool whole = !gpu.is_mig_instance();
    table.rows.push_back(
        {whole ? gpu.name : "  MIG " + gpu.mig_profile.value_or("instance"), gpu.mig_enabled ? "(divided)" : gpu.uuid,
         bytes_or_unknown(gpu.memory_bytes),
         whole && gpu.capability ? fmt::format("{}.{}", *gpu.capability / 10, *gpu.capability % 10) : "",
         gpu.multiprocessors ? std::to_string(*gpu.multiprocessors) : "",
         whole && gpu.power_limit_watts ? fmt::format("{:.0f} W", *gpu.power_limit_watts) : "",
         whole ? gpu.vgpu_profile.value_or("") : ""});
  }
  return gpus.empty() ? "" : "\n" + to_text(table);
}

}  // namespace

std::string doctor_text(const DoctorReport& report) {
  const Machine& machine = report.machine;
  std::vector<std::string> versions;
  versions.reserve(report.software.size());
  for (const auto& [name, version] : report.software) versions.push_back(fmt::format("{} {}", name, version));
  std::string text = printable(machine.host) + "\n";
  text += labelled("CPU", machine_of(machine));
  text += labelled("memory", fmt::format("{}, of which {} is free for gradmark", bytes_or_unknown(machine.memory_bytes),
                                         bytes_or_unknown(report.free_memory_bytes)));
  text += labelled(
      "limits",
      fmt::format("cores {}, {}, {}", machine.affinity,
                  machine.cpu_quota ? fmt::format("a CPU quota of {:g}", *machine.cpu_quota) : "no CPU quota",
                  machine.memory_limit_bytes ? "a memory limit of " + bytes_or_unknown(machine.memory_limit_bytes)
                                             : "no memory limit"));
  text += labelled("system", fmt::format("{}, Linux {}, huge pages {}", machine.os.value_or("an unknown system"),
                                         machine.kernel, machine.huge_pages.value_or("unavailable")));
  text += labelled("software", join(versions, ", "));
  text += labelled("build", report.built_with_cuda ? "CUDA, which finds " + format_count(report.cuda_devices, "device")
                                                   : "CPU only");
  if (report.gpus.gpus.empty())
    text += labelled("GPUs", "none: " + report.gpus.problem.value_or(Diagnostic{"the driver lists none"}).cause);
  text += gpus_table(report.gpus.gpus);
  if (report.problems.empty()) return text + "\nNothing was found that would spoil a measurement.\n";
  text += "\nWhat would spoil a measurement:\n";
  for (const Diagnostic& problem : report.problem_texts()) {
    text += fmt::format("  - {}\n    {}\n", printable(problem.cause), printable(problem.remedy));
  }
  return text;
}

}  // namespace gradmark
