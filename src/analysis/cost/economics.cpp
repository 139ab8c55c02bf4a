#include "analysis/cost/economics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gradmark {

// Interruptions come at random, and may also hit a restart. To first order this is 1 + rate * (checkpoint / 2 +
// restart) + stall / checkpoint. It is Daly's model, in which work since a checkpoint that is not yet durable is lost
// too.
double interruption_overhead(const Interruptions& interruptions, int machines) {
  const double rate = interruptions.per_hour * machines;
  const double work = interruptions.checkpoint_hours;
  const double in_interval = rate * (work + interruptions.stall_hours);
  return std::exp(rate * (interruptions.restart_hours + interruptions.lag_hours)) *
         (in_interval > 0 ? std::expm1(in_interval) / in_interval : 1) *
         (work > 0 ? 1 + interruptions.stall_hours / work : 1);
}

Interruptions with_interval(Interruptions interruptions, int machines) {
  if (interruptions.checkpoint_hours > 0) return interruptions;
  // At the best, x = rate * interval solves x = 1 - exp(-x - rate * stall). That is Young's root for small stalls.
  const double rate = interruptions.per_hour * machines;
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 100; ++halving) {
    const double x = (low + high) / 2;
    (x < -std::expm1(-x - rate * interruptions.stall_hours) ? low : high) = x;
  }
  // One checkpoint must be durable before the next begins.
  interruptions.checkpoint_hours = std::max(rate > 0 ? high / rate : kHoursInYear, interruptions.lag_hours);
  return interruptions;
}

std::optional<double> break_even_hours(const Ownership& owned, double rent_per_hour) {
  if (rent_per_hour <= owned.running) return std::nullopt;
  return owned.purchase / (rent_per_hour - owned.running);
}

std::vector<bool> is_pareto_optimal(std::span<const TimeAndCost> choices) {
  std::vector<size_t> order(choices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(choices[i].hours, choices[i].cost); });
  std::vector<bool> marks(choices.size());
  TimeAndCost best{0, INFINITY};
  for (const size_t i : order) {
    marks[i] = choices[i].cost < best.cost || (choices[i].cost == best.cost && choices[i].hours == best.hours);
    if (marks[i]) best = choices[i];
  }
  return marks;
}

}  // namespace gradmark
