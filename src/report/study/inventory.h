#pragma once

#include <string>
#include <utility>
#include <vector>

#include "results/result.h"

namespace gradmark {

// Names and values, in the order in which to show them. A value that is not known is empty.
using Inventory = std::vector<std::pair<std::string, std::string>>;

// The hardware and software behind a result.
Inventory inventory_of(const Result& result);

}  // namespace gradmark
