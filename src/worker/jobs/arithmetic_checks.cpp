#include "worker/jobs/arithmetic_checks.h"

#include <fmt/format.h>

#include "engines/arithmetic.h"
#include "engines/registry.h"
#include "results/result.h"

namespace gradmark {
namespace {

CheckOutcome check_one_precision(const EngineInfo& info, const EngineSettings& settings) {
  CheckOutcome check{.what = fmt::format("{} {} {}", info.name, settings.precision, settings.mode)};
  const Engine& engine = engine_of(info);
  try {
    if (const auto reason = unsupported_reason(info, {}, settings)) {
      check.detail = reason->cause;
      return check;
    }
    bool passed = true;
    std::vector<std::string> details;
    for (const Deviation& deviation : {check_convolution(engine, settings), check_network(engine, settings)}) {
      passed = passed && deviation.is_within_limit();
      details.push_back(fmt::format("{} has a relative error of {:.2g} (limit {:.2g})", deviation.what, deviation.error,
                                    deviation.limit));
    }
    check.passed = passed;
    check.detail = join(details, ", ");
  } catch (const std::exception& error) {
    check.passed = false;
    check.detail = reason_from(error).text();
  }
  return check;
}

}  // namespace

std::vector<CheckOutcome> check_arithmetic(const EngineInfo& engine, EngineSettings settings) {
  std::vector<CheckOutcome> checks;
  for (const Precision precision : {Precision::kFp32, Precision::kTf32, Precision::kBf16, Precision::kFp16}) {
    for (const Mode mode : {Mode::kTrain, Mode::kInfer}) {
      settings.precision = precision;
      settings.mode = mode;
      checks.push_back(check_one_precision(engine, settings));
    }
  }
  settings.precision = Precision::kInt8;
  settings.mode = Mode::kInfer;
  if (!engine.lacks_precision(settings.precision, settings.device))
    checks.push_back(check_one_precision(engine, settings));
  return checks;
}

}  // namespace gradmark
