#pragma once

#include "report/document/document.h"
#include "report/study/offers.h"

namespace gradmark {

// `prices` has one entry for each of the study's runs. Throws InputError if the baseline is no system here.
void add_costs(Document& document, const Study& study, const PriceBook& prices, const CostQuestion& question);

}  // namespace gradmark
