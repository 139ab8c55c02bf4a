#include "analysis/statistics/latency_series.h"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>
#include <span>

namespace gradmark {
namespace {

constexpr size_t kMostKeptLatencies = 100'000;
constexpr size_t kStretches = 10;

// Of the share of values that are at most `bound`.
double margin_of_share(std::span<const double> values, double bound, double share) {
  const double if_independent = 1.96 * std::sqrt(share * (1 - share) / static_cast<double>(values.size()));
  if (values.size() < 2 * kStretches) return if_independent;
  double sum = 0;
  double squares = 0;
  for (size_t i = 0; i < kStretches; ++i) {
    const size_t first = values.size() * i / kStretches;
    const std::span stretch = values.subspan(first, values.size() * (i + 1) / kStretches - first);
    const double within =
        static_cast<double>(std::ranges::count_if(stretch, [&](double one) { return one <= bound; })) /
        static_cast<double>(stretch.size());
    sum += within;
    squares += within * within;
  }
  const double variance = std::max(0.0, squares - sum * sum / kStretches) / (kStretches - 1);
  return std::max(if_independent,
                  quantile(boost::math::students_t(kStretches - 1), 0.975) * std::sqrt(variance / kStretches));
}

}  // namespace

void LatencySeries::add(double seconds) {
  all_.add(seconds);
  sum_ += seconds;
  if (random_.below(thinning_) == 0) kept_.push_back(1000 * seconds);
  if (kept_.size() < kMostKeptLatencies) return;
  std::erase_if(kept_, [&](double /*value*/) { return random_.below(2) == 0; });
  thinning_ *= 2;
}

std::optional<double> LatencySeries::mean() const {
  return all_.count() > 0 ? std::optional(1000 * sum_ / static_cast<double>(all_.count())) : std::nullopt;
}

std::optional<double> LatencySeries::rough(double share) const {
  if (const auto sure = all_.milliseconds_at(share); sure || kept_.empty()) return sure;
  std::vector<double> values = kept_;
  const auto place = values.begin() + std::lround(std::ceil(share * static_cast<double>(values.size()) - 1e-9)) - 1;
  std::ranges::nth_element(values, place);
  return *place;
}

std::pair<std::optional<double>, std::optional<double>> LatencySeries::interval(double share) const {
  const std::optional<double> value = all_.milliseconds_at(share);
  if (!value) return {};
  std::vector<double> sorted = kept_;
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  const double margin = margin_of_share(kept_, *value, share);
  const auto at_rank = [&](double rank) {
    return rank >= 1 && rank <= count ? std::optional(sorted[static_cast<size_t>(rank) - 1]) : std::nullopt;
  };
  auto low = at_rank(std::floor(count * (share - margin)));
  auto high = at_rank(std::ceil(count * (share + margin)) + 1);
  // A long series' percentile comes from bins, and may lie just outside.
  if (low) low = std::min(*low, *value);
  if (high) high = std::max(*high, *value);
  return {low, high};
}

}  // namespace gradmark
