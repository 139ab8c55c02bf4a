#pragma once

#include <optional>
#include <span>
#include <vector>

// The arithmetic of renting and buying. Times are in hours.
namespace gradmark {

constexpr double kHoursInYear = 8760;

struct Interruptions {
  // For each machine.
  double per_hour = 0;
  // The work between two checkpoints. With 0, the best interval is taken.
  double checkpoint_hours = 0;
  double restart_hours = 0;
  // How long a checkpoint stops the work, and how much longer it takes to become durable.
  double stall_hours = 0;
  double lag_hours = 0;
};

// With the interval that loses the least time, unless it has one.
Interruptions with_interval(Interruptions interruptions, int machines);

// How many times longer a job takes, on average, if any machine's interruption sends it back to its last checkpoint.
double interruption_overhead(const Interruptions& interruptions, int machines);

// Of one machine.
struct Ownership {
  double purchase = 0;
  double lifetime_hours = 0;
  // Electricity for an hour of work.
  double running = 0;

  // For an hour of work, if it works for this share of its life and is off for the rest.
  double per_hour(double utilization) const { return purchase / (lifetime_hours * utilization) + running; }
};

// The hours of work after which buying has cost less than this rent. Nothing if it never has.
std::optional<double> break_even_hours(const Ownership& owned, double rent_per_hour);

struct TimeAndCost {
  double hours = 0;
  double cost = 0;
};

// For each, whether no other is as good in both and better in one.
std::vector<bool> is_pareto_optimal(std::span<const TimeAndCost> choices);

}  // namespace gradmark
