#pragma once

#include "analysis/acceptance/check.h"

namespace gradmark {

// Floors that are 5% below the lowest figures of a known-good machine, as in SuperBench's example rules.
class KnownGood {
 public:
  KnownGood() = default;
  explicit KnownGood(const std::vector<Result>& results);

  // Whether it has a floor for any check of an acceptance test.
  bool has_checks() const { return has_checks_; }
  // A collective's is taken only from the same number of ranks.
  std::optional<Floor> floor_for(const std::string& figure, const std::optional<int>& ranks = {}) const;
  std::optional<Floor> floor_for(const PlannedCase& planned) const;

 private:
  void add(const std::string& figure, const std::optional<int>& ranks, double value, const Result& result);
  void add_probe(const Result& result);

  std::map<std::pair<std::string, std::optional<int>>, Floor> lowest_;
  bool has_checks_ = false;
};

}  // namespace gradmark
