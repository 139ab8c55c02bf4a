#include "worker/inspection.h"

#include "device/gpu.h"
#include "engines/registry.h"
#include "worker/jobs/arithmetic_checks.h"
#include "worker/setup/device.h"

namespace gradmark {

Json describe_worker() {
  std::map<std::string, std::string> software = gpu_libraries();
  for (const EngineInfo& info : engine_catalog()) software.merge(engine_of(info).libraries());
  Json description{{"software", software},
                   {"instruction_set", engine_named(kTunedEngine).instruction_set()},
                   {"cuda", built_with_cuda()},
                   {"gpus", 0},
                   {"problem", nullptr}};
  try {
    description["gpus"] = count_gpus();
  } catch (const Unsupported& error) {
    description["problem"] = reason_from(error);
  }
  return description;
}

Json test_arithmetic(const Assignment& assignment) {
  ResolvedCase resolved{assignment.placement, assignment.settings};
  take_device(resolved);
  Json checks = Json::array();
  for (const EngineInfo& engine : engine_catalog()) {
    if (engine.is_runtime || !engine.runs_on(resolved.engine_settings.device)) continue;
    for (const CheckOutcome& check : check_arithmetic(engine, resolved.engine_settings))
      checks.push_back({{"what", check.what}, {"passed", check.passed}, {"detail", check.detail}});
  }
  return checks;
}

}  // namespace gradmark
