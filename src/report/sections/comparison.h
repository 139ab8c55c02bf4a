#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/sections/gate.h"

namespace gradmark {

struct NamedResults {
  std::string name;
  std::vector<Result> results;
};

struct CompareRequest {
  // Keys in which a pair may differ.
  Keys across;
  double tolerance = 0.02;
  std::optional<double> fail_below;
  std::vector<GateLimit> limits;
};

struct Comparison {
  Document document;
  bool has_tripped = false;
  // The cases with no partner or no figure.
  int64_t uncompared = 0;
  // A sentence for each side of which only some runs went well.
  std::vector<std::string> losses;
  GateSection::Outcome gate;
};

// Each of the others against the first. One alone is divided by `across`, or else by system, or else by host.
// Throws InputError if there is nothing to compare.
Comparison compare_results(std::vector<NamedResults> operands, const CompareRequest& request);

}  // namespace gradmark
