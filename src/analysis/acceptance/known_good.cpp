#include "analysis/acceptance/known_good.h"

#include <fmt/format.h>

#include "analysis/acceptance/stages.h"

namespace gradmark {
namespace {

constexpr double kShareOfKnownGood = 0.95;

}  // namespace

KnownGood::KnownGood(const std::vector<Result>& results) {
  for (const Result& result : results) {
    for (const CheckOutcome& outcome : result.checks) {
      if (outcome.value) add(outcome.what, outcome.ranks, *outcome.value, result);
    }
    for (const PairMatrix& matrix : result.pairs)
      add(matrix.what(), std::nullopt, std::ranges::min(matrix.bytes_per_second), result);
    has_checks_ =
        has_checks_ || !result.pairs.empty() || !result.peaks.empty() ||
        std::ranges::any_of(result.checks, [](const CheckOutcome& outcome) { return outcome.value.has_value(); });
    if (!result.throughput) continue;
    if (result.settings.mode == Mode::kProbe) add_probe(result);
    if (result.suite)
      add(work_apart_from_device(result.requested, result.suite, result.settings.model), std::nullopt,
          result.throughput.value_or(Throughput()).value, result);
  }
}

void KnownGood::add(const std::string& figure, const std::optional<int>& ranks, double value, const Result& result) {
  const Floor floor{kShareOfKnownGood * value,
                    fmt::format("95% of the known-good results of {}", result.started.substr(0, 10))};
  Floor& lowest = lowest_.try_emplace({figure, ranks}, floor).first->second;
  if (floor.value < lowest.value) lowest = floor;
}

// Its collectives may have stopped at a smaller size than a check's, so only its peaks count.
void KnownGood::add_probe(const Result& result) {
  const bool has_bf16 = std::ranges::count(result.peaks, "bf16", &ProbedPeak::name) > 0;
  const std::string half = has_bf16 ? "bf16" : "fp16";
  const std::map<std::string, const char*> figures{
      {result.on_gpu() ? half : "fp32", kProducts}, {"memory", kMemoryBandwidth}, {"host to device", kHostCopies}};
  for (const ProbedPeak& peak : result.peaks) {
    if (figures.contains(peak.name)) add(figures.at(peak.name), std::nullopt, peak.measured, result);
  }
}

std::optional<Floor> KnownGood::floor_for(const std::string& figure, const std::optional<int>& ranks) const {
  const auto found = lowest_.find({figure, ranks});
  return found == lowest_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Floor> KnownGood::floor_for(const PlannedCase& planned) const {
  return floor_for(work_apart_from_device(planned.requested, planned.suite, planned.settings.model));
}

}  // namespace gradmark
