#pragma once

#include <map>
#include <string>
#include <vector>

#include "results/result.h"

namespace gradmark {

// Adds it to the findings, and its text to `health` and to the warnings.
void add_health_finding(Remarks& remarks, const HealthFinding& finding);

// For a result that has only the texts in `health`, they are worked out from those.
std::vector<HealthFinding> health_findings_of(const Result& result);

// The widest links that each model of GPU has in some results.
class BestLinks {
 public:
  explicit BestLinks(const std::vector<const Result*>& all);

  // The links in which its GPU falls short of the best of its model, each as a cause.
  std::vector<std::string> shortfalls_of(const Result& result) const;

 private:
  struct Best {
    int size = 0;
    bool one_has_no_warning = false;
  };
  std::map<std::pair<std::string, HealthKind>, Best> best_;
};

}  // namespace gradmark
