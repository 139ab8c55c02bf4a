#pragma once

#include "analysis/verdicts/acceptance.h"
#include "report/document/document.h"

namespace gradmark {

// The first page, and for a large job the whole inventory after it.
void add_certificate(Document& document, const Acceptance& test);

// Each device's readings over time.
void add_burn_in(Document& document, const Acceptance& test);

// A heat map of each matrix of pairs, those with the slowest pair first.
void add_pair_maps(Document& document, const std::vector<Result>& results);

}  // namespace gradmark
