#include "analysis/statistics/regression.h"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>
#include <functional>

namespace gradmark {
namespace {

// Of the chance of a false alarm, what goes to comparing runs that took turns round by round. That has few degrees of
// freedom, and helps only where the machine drifts.
constexpr double kPairedPart = 0.1;
constexpr double kLeastChange = 0.02;
constexpr size_t kFewestForAChange = 4;
// A dip is looked for at every start and end, so only where there are not too many of those.
constexpr size_t kMostForADip = 400;

// Of the logarithms.
struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) { *this = {count + 1, sum + value, squares + value * value}; }
  Moments operator-(const Moments& part) const { return {count - part.count, sum - part.sum, squares - part.squares}; }
  double mean() const { return sum / count; }
  double residual() const { return std::max(0.0, squares - sum * sum / count); }
  double variance() const { return residual() / (count - 1); }
};

Moments moments_of(std::span<const double> values, double origin) {
  Moments moments;
  for (const double value : values) moments.add(std::log(value / origin));
  return moments;
}

double student_limit(double freedom, double tail) {
  return quantile(complement(boost::math::students_t(freedom), tail));
}

double welch_margin(const Moments& a, const Moments& b, double tail) {
  if (a.count < 2 || b.count < 2) {
    const Moments& known = a.count < 2 ? b : a;
    return student_limit(known.count - 1, tail) * std::sqrt(known.variance() * (1 + 1 / known.count));
  }
  const double of_a = a.variance() / a.count;
  const double of_b = b.variance() / b.count;
  return student_limit(welch_freedom(of_a, a.count, of_b, b.count), tail) * std::sqrt(of_a + of_b);
}

// Circular binary segmentation (Olshen and others, 2004), with Student's t and Bonferroni's bound.
class Segmenter {
 public:
  Segmenter(std::span<const double> values, double chance, double least_variance)
      : chance_(chance), least_variance_(least_variance), before_(1) {
    for (Moments sum; const double value : values) {
      sum.add(std::log(value / values[0]));
      before_.push_back(sum);
    }
  }

  Moments between(size_t first, size_t end) const { return before_[end] - before_[first]; }

  // The ends of the levels, the last included.
  std::vector<size_t> ends() const {
    std::vector<size_t> found{before_.size() - 1};
    for (size_t level = 0; level < found.size();) {
      const std::vector<size_t> cuts = cuts_in(level > 0 ? found[level - 1] : 0, found[level]);
      found.insert(found.begin() + static_cast<int64_t>(level), cuts.begin(), cuts.end());
      level += cuts.empty() ? 1 : 0;
    }
    return found;
  }

 private:
  std::vector<size_t> cuts_in(size_t first, size_t end) const {
    if (end - first < kFewestForAChange) return {};
    const Moments all = between(first, end);
    const auto residual_with = [&](size_t from, size_t to) {
      return between(from, to).residual() + (all - between(from, to)).residual();
    };
    const auto stands_out = [&](size_t from, size_t to, double tries) {
      const Moments part = between(from, to);
      const double step = std::abs(part.mean() - (all - part).mean());
      const double variance = std::max(least_variance_, residual_with(from, to) / (all.count - 2));
      const double error = std::sqrt(variance * (1 / part.count + 1 / (all - part).count));
      // Two directions, and two kinds of change.
      return step >= std::log1p(kLeastChange) && step > student_limit(all.count - 2, chance_ / 4 / tries) * error;
    };
    size_t step = first + 1;
    for (size_t at = step; at < end; ++at) step = residual_with(at, end) < residual_with(step, end) ? at : step;
    // Of two runs or more, since one alone is an outlier.
    std::pair dip(first + 1, first + 3);
    for (size_t from = first + 1; end - first <= kMostForADip && from < end; ++from) {
      for (size_t to = from + 2; to < end; ++to) {
        if (residual_with(from, to) < residual_with(dip.first, dip.second)) dip = {from, to};
      }
    }
    if (residual_with(dip.first, dip.second) < residual_with(step, end) &&
        stands_out(dip.first, dip.second, (all.count - 2) * (all.count - 3) / 2))
      return {dip.first, dip.second};
    return stands_out(step, end, all.count - 1) ? std::vector{step} : std::vector<size_t>();
  }

  double chance_;
  double least_variance_;
  std::vector<Moments> before_;
};

}  // namespace

Estimate widened_ratio(std::span<const double> base, std::span<const double> other, bool took_turns,
                       int64_t comparisons) {
  const Moments a = moments_of(base, base[0]);
  const Moments b = moments_of(other, base[0]);
  const double change = b.mean() - a.mean();
  if (a.count < 2 && b.count < 2) return {std::exp(change)};
  const double tail = kFalseAlarms / static_cast<double>(comparisons);
  double margin = welch_margin(a, b, took_turns ? tail * (1 - kPairedPart) : tail);
  if (took_turns) {
    std::vector<double> ratios(base.size());
    std::ranges::transform(other, base, ratios.begin(), std::divides());
    const Moments rounds = moments_of(ratios, ratios[0]);
    margin = std::min(
        margin, student_limit(rounds.count - 1, tail * kPairedPart) * std::sqrt(rounds.variance() / rounds.count));
  }
  return {std::exp(change), std::exp(change - margin), std::exp(change + margin)};
}

double variance_of_log_mean(std::span<const double> repeats) {
  const Moments moments = moments_of(repeats, repeats[0]);
  return moments.variance() / moments.count;
}

std::vector<LevelChange> level_changes(std::span<const double> values, int64_t series, double least_variance) {
  const Segmenter segmenter(values, kFalseAlarms / static_cast<double>(series), least_variance);
  const std::vector<size_t> ends = segmenter.ends();
  std::vector<LevelChange> changes;
  for (size_t level = 1; level < ends.size(); ++level) {
    const size_t first = ends[level - 1];
    const Moments before = segmenter.between(level > 1 ? ends[level - 2] : 0, first);
    changes.push_back({first, std::exp(segmenter.between(first, ends[level]).mean() - before.mean())});
  }
  return changes;
}

}  // namespace gradmark
