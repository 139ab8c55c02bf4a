#include "analysis/statistics/repeats.h"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>

#include "analysis/statistics/correlation.h"
#include "base/math/quantile.h"

namespace gradmark {
namespace {

constexpr double kMostRunCorrelation = 0.7;
// Where runs did not take turns, drift does not cancel, and a few runs hide much of it.
constexpr double kHiddenCorrelation = 0.15;
// Iglewicz and Hoaglin's cut-off for the modified z-score, and the MAD of a standard normal.
constexpr double kOutlierScore = 3.5;
constexpr double kNormalMad = 0.6745;

struct LogScatter {
  double count = 0;
  double mean = 0;
  double squares = 0;
  double neighbours = 0;

  double variance_of_mean() const { return squares / (count - 1) / count; }
};

LogScatter log_scatter_of(std::span<const double> rates) {
  LogScatter scatter{.count = static_cast<double>(rates.size())};
  for (const double rate : rates) scatter.mean += std::log(rate) / scatter.count;
  double last = 0;
  for (const double rate : rates) {
    const double residual = std::log(rate) - scatter.mean;
    scatter.squares += residual * residual;
    scatter.neighbours += residual * last;
    last = residual;
  }
  return scatter;
}

double widening_for(double neighbours, double squares, double count, double hidden = 0) {
  if (squares <= 0 || count < 3) return 1;
  return variance_widening(neighbours / squares, count, kMostRunCorrelation, hidden);
}

Estimate estimate_from_log(double mean, double variance, double freedom) {
  const double margin = quantile(boost::math::students_t(freedom), 0.975) * std::sqrt(variance);
  return {std::exp(mean), std::exp(mean - margin), std::exp(mean + margin)};
}

}  // namespace

Estimate inverse_of(const Estimate& rate, double value) {
  if (!rate.low || !rate.high || *rate.low <= 0) return {value};
  return {value, value * rate.value / *rate.high, value * rate.value / *rate.low};
}

double welch_freedom(double variance_a, double count_a, double variance_b, double count_b) {
  const double most = 2 * (std::min(count_a, count_b) - 1);
  const double sum = variance_a + variance_b;
  if (sum <= 0) return most;
  return std::min(most,
                  sum * sum / (variance_a * variance_a / (count_a - 1) + variance_b * variance_b / (count_b - 1)));
}

Estimate pool_rates(std::span<const double> rates) {
  if (rates.size() == 1) return {rates[0]};
  const LogScatter runs = log_scatter_of(rates);
  return estimate_from_log(runs.mean, runs.variance_of_mean() * widening_for(runs.neighbours, runs.squares, runs.count),
                           runs.count - 1);
}

Estimate independent_ratio(std::span<const double> base, std::span<const double> other) {
  const LogScatter a = log_scatter_of(base);
  const LogScatter b = log_scatter_of(other);
  const double fewest = std::min(a.count, b.count);
  if (fewest < 2) return {pool_rates(other).value / pool_rates(base).value};
  const double variance = a.variance_of_mean() + b.variance_of_mean();
  const double freedom = welch_freedom(a.variance_of_mean(), a.count, b.variance_of_mean(), b.count);
  return estimate_from_log(
      b.mean - a.mean,
      variance * widening_for(a.neighbours + b.neighbours, a.squares + b.squares, fewest, kHiddenCorrelation), freedom);
}

Estimate paired_ratio(std::span<const double> base, std::span<const double> other) {
  std::vector<double> ratios(base.size());
  std::ranges::transform(other, base, ratios.begin(), std::divides());
  return pool_rates(ratios);
}

Verdict verdict_on(const Estimate& ratio, double tolerance) {
  if (!ratio.low || !ratio.high) return Verdict::kInconclusive;
  if (*ratio.low >= 1 - tolerance && *ratio.high <= 1 + tolerance) return Verdict::kSame;
  if (*ratio.low > 1) return Verdict::kFaster;
  return *ratio.high < 1 ? Verdict::kSlower : Verdict::kInconclusive;
}

Fleet summarize_fleet(std::span<const double> rates, double least_share) {
  Fleet fleet{.median = median_of({rates.begin(), rates.end()})};
  std::vector<double> distances;
  for (const double rate : rates) distances.push_back(std::abs(rate / fleet.median - 1));
  const double limit = std::max(least_share, kOutlierScore * median_of(distances) / kNormalMad);
  for (const double distance : distances) fleet.is_outlier.push_back(distance > limit);
  return fleet;
}

}  // namespace gradmark
