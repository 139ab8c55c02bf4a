#pragma once

#include "analysis/verdicts/token_limits.h"
#include "report/document/document.h"
#include "report/study/offers.h"

namespace gradmark {

// Which server of a language model to choose. Without `limits`, it takes those that the results were run with.
void add_serving(Document& document, const Study& study, const PriceBook& prices, const CostQuestion& question,
                 const TokenLimits& limits);

}  // namespace gradmark
