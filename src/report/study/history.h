#pragma once

#include "report/study/study.h"

namespace gradmark {

// One command's repeats of a case.
struct Visit {
  // Its first repeat, or its first that has a result.
  const Run* run = nullptr;
  std::vector<const Result*> valid;
  // Empty if none is valid.
  std::optional<Estimate> rate;
  // Of the rate's logarithm, if there are repeats.
  std::optional<double> variance;
};

// A case under one label or on one host, whatever became of its drivers and libraries. Oldest first.
struct CaseHistory {
  std::string owner;
  // The newest that has a result, if any has.
  const Run* example = nullptr;
  std::vector<Visit> visits;
};

std::vector<CaseHistory> histories_in(const Study& study);

}  // namespace gradmark
