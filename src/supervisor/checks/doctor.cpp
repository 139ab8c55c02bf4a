#include "supervisor/checks/doctor.h"

#include "base/version.h"
#include "machine/device_spec.h"
#include "machine/memory.h"
#include "supervisor/workers/worker_pool.h"

namespace gradmark {

std::vector<Diagnostic> DoctorReport::problem_texts() const {
  std::vector<Diagnostic> texts;
  texts.reserve(problems.size());
  for (const MachineProblem& problem : problems)
    texts.push_back(problem.text.prefixed(problem.uuid ? problem.uuid->substr(0, 12) + ": " : ""));
  return texts;
}

DoctorReport examine_machine() {
  DoctorReport report{.machine = describe_machine(), .free_memory_bytes = available_memory(), .gpus = list_gpus()};
  // Before the worker starts, which would count as another process.
  report.problems = find_problems(report.machine, report.gpus);

  const Json worker = ask_worker({.task = Task::kDescribe}, 300);
  report.machine.instruction_set = worker.at("instruction_set");
  report.built_with_cuda = worker.at("cuda");
  report.cuda_devices = worker.at("gpus");
  worker.at("software").get_to(report.software);
  report.software["gradmark"] = version();
  if (report.gpus.driver) report.software["nvidia_driver"] = *report.gpus.driver;
  if (report.cuda_devices == 0 && has_nvidia_driver())
    report.problems.push_back({worker.at("problem").get<Diagnostic>(), /*is_fault=*/true});
  return report;
}

}  // namespace gradmark
