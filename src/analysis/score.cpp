#include "analysis/score.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

namespace gradmark {
namespace {

struct Tally {
  SuiteScore score;
  // By entry: the sum of its logarithms, and their count.
  std::map<int, std::pair<double, int>> logs;
};

// From what was asked for, since a case that failed has not settled its device.
std::string system_of(const Result& result) {
  std::string system = result.settings.label.value_or(result.machine.host);
  for (const char* key : {"device", "threads", "isa", "wrap", "worker"}) {
    if (result.requested.contains(key)) system += fmt::format(", {} {}", key, result.requested.at(key));
  }
  return system;
}

}  // namespace

std::vector<SuiteScore> scores_of(const std::vector<Result>& results) {
  std::map<std::pair<std::string, std::string>, Tally> tallies;
  for (size_t i = 0; i < results.size(); ++i) {
    const Result& result = results[i];
    if (!result.suite || !result.suite->scored_cases) continue;
    const SuitePlace& place = *result.suite;
    const std::string suite = place.version ? fmt::format("{}, version {}", place.name, *place.version) : place.name;
    Tally& tally = tallies.try_emplace({suite, system_of(result)}, SuiteScore{suite, system_of(result)}).first->second;
    tally.score.needed = place.scored_cases.value_or(0);
    tally.score.members.push_back(i);
    if (!place.reference || !result.throughput || result.origin != Origin::kMeasured) continue;
    auto& [sum, count] = tally.logs[place.entry];
    sum += std::log(result.throughput->value / *place.reference);
    ++count;
  }
  std::vector<SuiteScore> scores;
  for (auto& [key, tally] : tallies) {
    double sum = 0;
    for (const auto& [entry, logs] : tally.logs) sum += logs.first / logs.second;
    tally.score.cases = static_cast<int>(tally.logs.size());
    if (tally.score.cases == tally.score.needed) tally.score.value = std::exp(sum / tally.score.cases);
    scores.push_back(std::move(tally.score));
  }
  return scores;
}

void add_scores(std::vector<Result>& results) {
  for (const SuiteScore& score : scores_of(results)) {
    for (const size_t i : score.members) {
      if (auto& place = results[i].suite) place->score = score.value;
    }
  }
}

}  // namespace gradmark
