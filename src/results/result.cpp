#include "results/result.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <chrono>
#include <random>

#include "base/error.h"
#include "base/text/text.h"
#include "base/version.h"
#include "options/serving.h"

namespace gradmark {

void Remarks::append(const Remarks& other) {
  for (const auto list : {&Remarks::reasons, &Remarks::errors, &Remarks::warnings, &Remarks::health})
    std::ranges::copy(other.*list, std::back_inserter(this->*list));
  std::ranges::copy(other.notes, std::back_inserter(notes));
  std::ranges::copy(other.health_findings, std::back_inserter(health_findings));
}

Result blank_result(const PlannedCase& planned) {
  Result result;
  result.settings = planned.settings;
  result.requested = planned.requested;
  result.started =
      fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()));
  if (planned.settings.exchange.sync == Sync::kNone && planned.settings.ranks > 1)
    result.origin = Origin::kUnsynchronized;
  if (planned.settings.emulate) result.origin = Origin::kEmulated;
  if (const auto& url = planned.settings.endpoint.url) {
    // Nothing is known of a server's hardware, and ours would be taken for it.
    result.machine.host = authority_of(*url);
    result.model.unit = "tokens/s";
  } else {
    result.machine = describe_machine();
  }
  result.software["gradmark"] = version();
  return result;
}

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

Diagnostic reason_from(const std::exception& error) {
  const std::string cause = error.what();
  if (const auto* ours = dynamic_cast<const Error*>(&error)) return {cause, ours->remedy()};
  // LibTorch's messages go on with NCCL's cause, and then with a stack trace.
  return {join(split_words(cause.substr(0, cause.find("\nException raised from "))), " ")};
}

Status status_from(const std::exception& error) {
  if (dynamic_cast<const Unsupported*>(&error) != nullptr) return Status::kUnsupported;
  if (dynamic_cast<const DoesNotFit*>(&error) != nullptr) return Status::kDoesNotFit;
  return dynamic_cast<const InvalidRun*>(&error) != nullptr ? Status::kInvalid : Status::kFailed;
}

}  // namespace gradmark
