#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "machine/floors.h"

namespace gradmark {

// The parts of an acceptance test that come before its burn-in, in the order in which they run.
enum class CheckStage : uint8_t { kInventory, kHealth, kPeaks, kMemory, kLinks, kCorruption };
constexpr auto names_of(CheckStage /*tag*/) {
  return std::array{"inventory", "health", "peaks", "memory", "links", "silent-corruption"};
}

// Shares of a rate: how far a device may be below the median, and may move from the start of a run to its end.
struct AcceptanceLimits {
  double outlier = 0.1;
  double drift = 0.1;

  bool operator==(const AcceptanceLimits&) const = default;
};

// Where a case stands in its suite.
struct SuitePlace {
  std::string name;
  std::optional<int> version;
  // The entry of the file that it comes from, from 1, and that entry's name.
  int entry = 0;
  std::string title;
  // The same for the same planned case; --resume goes by it.
  std::string key;

  std::optional<AcceptanceLimits> limits;
  // In a suite with a score: the rate that counts as 1, if the case's work is as the suite has it, and how many such
  // rates the score needs.
  std::optional<double> reference;
  std::optional<int> scored_cases;
  // Known only once all cases have run, so it is in the output of --json and not in the files.
  std::optional<double> score;
  // Equal where the scored cases and their references are. Results without it count entries in `scored_cases`.
  std::optional<std::string> scored_plan;

  // The floor for this case's throughput.
  std::optional<Floor> at_least;
  // Of the whole suite: all the checks that it has, how many cases its burn-in has, and what was ordered.
  std::vector<CheckStage> checks;
  std::optional<int> burn_in_cases;
  std::optional<std::string> expect;

  bool operator==(const SuitePlace&) const = default;
};

}  // namespace gradmark
