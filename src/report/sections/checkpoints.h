#pragma once

#include "report/document/document.h"
#include "report/study/offers.h"

namespace gradmark {

// What was measured, and with --interruptions the best interval and what is lost at it.
void add_checkpoints(Document& document, const Study& study, const PriceBook& prices, const CostQuestion& question);

}  // namespace gradmark
