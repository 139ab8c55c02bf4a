#pragma once

#include "analysis/acceptance/check.h"

namespace gradmark {

// The stages that the suite has, in their order. One that gave no result is not judged.
std::vector<AcceptanceCheck> judge_stages(const std::vector<const Result*>& checks, const SuitePlace& suite);

// One for each case of the suite that has a floor for its throughput.
std::vector<AcceptanceCheck> judge_case_floors(const std::vector<const Result*>& runs, const DeviceNames& names);

// Each node once, though several results may describe it.
std::vector<HostInventory> hosts_in(const std::vector<const Result*>& results);

// Equal for the results of one case of a suite, on any device and system.
std::string work_apart_from_device(const Requested& requested, const std::optional<SuitePlace>& suite,
                                   const std::optional<std::string>& model);

}  // namespace gradmark
