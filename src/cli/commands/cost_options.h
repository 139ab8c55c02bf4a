#pragma once

#include <vector>

#include "cli/parser/command.h"
#include "report/study/offers.h"

// The options of `report` that concern money. Each function throws InputError.
namespace gradmark {

std::vector<Option> cost_options();

CostQuestion cost_question(const Arguments& arguments);

// From --prices and --price.
std::vector<SystemPrices> given_prices(const Arguments& arguments);

// Sets the question's `interruptions`. Throws InputError.
void settle_interruptions(CostQuestion& question, const std::vector<Result>& results);

}  // namespace gradmark
