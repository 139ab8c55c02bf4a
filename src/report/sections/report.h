#pragma once

#include <string>
#include <vector>

#include "analysis/verdicts/token_limits.h"
#include "report/document/document.h"
#include "report/study/offers.h"

namespace gradmark {

struct ReportRequest {
  // Of these results.
  PriceBook prices;
  CostQuestion question;
  // In place of those that the results were run with.
  TokenLimits limits;
  bool published = false;
  // Whether the table of results has a column for each metric, which is too wide for a page.
  bool every_metric = false;
  // What could not be read.
  std::vector<Diagnostic> skipped;
  FrontMatter front;
  bool with_gauges = false;
};

// Findings first, and then whichever sections the results support. Throws InputError.
Document build_report(const std::vector<Result>& results, const ReportRequest& request);

}  // namespace gradmark
