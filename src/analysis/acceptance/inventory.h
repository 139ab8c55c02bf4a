#pragma once

#include "analysis/acceptance/check.h"

namespace gradmark {

// The nodes against the order, and against each other.
std::vector<AcceptanceCheck> judge_inventory(const std::vector<HostInventory>& hosts,
                                             const std::optional<std::string>& expect);

// "8x NVIDIA H100 80GB HBM3", or "no GPU".
std::string gpus_text(const HostInventory& host);

}  // namespace gradmark
