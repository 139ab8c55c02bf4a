#include "options/accelerators.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text/values.h"

namespace gradmark {
namespace {

struct NamedAccelerator {
  const char* name;
  int batch;
  double milliseconds;
  // Null if any model will do, since gradmark does not have that one.
  const char* model;
};

// The batch and the computation time in MLPerf Storage v2.0's workloads (mlcommons/storage, configs/dlio/workload).
constexpr std::array kAccelerators{
    NamedAccelerator{"a100", 400, 435, "resnet50"}, NamedAccelerator{"h100", 400, 224, "resnet50"},
    NamedAccelerator{"unet3d-a100", 7, 636, nullptr}, NamedAccelerator{"unet3d-h100", 7, 323, nullptr}};

}  // namespace

void parse_emulated(Case& settings, const std::string& option, const std::string& value) {
  if (value.empty() || value[0] < 'A') {
    settings.emulate = real_number(option, value, /*may_be_zero=*/false);
    return;
  }
  std::vector<std::string> names;
  std::ranges::transform(kAccelerators, std::back_inserter(names), &NamedAccelerator::name);
  const NamedAccelerator& named = kAccelerators.at(index_of_choice("accelerator", value, names));
  if (named.model != nullptr && settings.model && settings.model != named.model) {
    throw InputError(fmt::format("{} {} is MLPerf Storage's rate for {}, and not for {}", option, value, named.model,
                                 *settings.model),
                     "give that model's images a second as a number");
  }
  settings.emulate = 1000 * named.batch / named.milliseconds;
  if (settings.batch_rule != BatchRule::kUsual) return;
  settings.batch = named.batch;
  settings.batch_rule = BatchRule::kGiven;
}

}  // namespace gradmark
