#pragma once

#include "report/prices/price_list.h"
#include "report/prices/sheet.h"

namespace gradmark {

// The keys that may head the column of labels.
std::vector<std::string> label_keys();

// One for each row of a file in gradmark's own form. Throws InputError.
std::vector<SystemPrices> prices_in(const Sheet& sheet);

}  // namespace gradmark
