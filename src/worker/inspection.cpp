#include "worker/inspection.h"

#include <fmt/format.h>

#include "device/gpu.h"
#include "engines/arithmetic.h"
#include "engines/registry.h"
#include "worker/setup/device.h"

namespace gradmark {
namespace {

Json test_one(const EngineInfo& info, const EngineSettings& settings) {
  Json check{{"what", fmt::format("{} {} {}", info.name, settings.precision, settings.mode)}, {"passed", nullptr}};
  const Engine& engine = engine_of(info);
  try {
    if (const auto reason = unsupported_reason(info, {}, settings)) {
      check["detail"] = reason->cause;
      return check;
    }
    bool passed = true;
    std::vector<std::string> details;
    for (const Deviation& deviation : {check_convolution(engine, settings), check_network(engine, settings)}) {
      passed = passed && deviation.is_within_limit();
      details.push_back(
          fmt::format("{} is off by {:.0e} (limit {:.0e})", deviation.what, deviation.error, deviation.limit));
    }
    check.update({{"passed", passed}, {"detail", join(details, ", ")}});
  } catch (const std::exception& error) {
    check.update({{"passed", false}, {"detail", reason_from(error)}});
  }
  return check;
}

}  // namespace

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
  EngineSettings settings = resolved.engine_settings;
  Json checks = Json::array();
  for (const EngineInfo& engine : engine_catalog()) {
    if (engine.is_runtime || !engine.runs_on(settings.device)) continue;
    for (const Precision precision : {Precision::kFp32, Precision::kTf32, Precision::kBf16, Precision::kFp16}) {
      for (const Mode mode : {Mode::kTrain, Mode::kInfer}) {
        settings.precision = precision;
        settings.mode = mode;
        checks.push_back(test_one(engine, settings));
      }
    }
    settings.precision = Precision::kInt8;
    settings.mode = Mode::kInfer;
    if (!engine.lacks_precision(settings.precision, settings.device)) checks.push_back(test_one(engine, settings));
  }
  return checks;
}

}  // namespace gradmark
