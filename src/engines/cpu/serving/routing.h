#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "graph/operations.h"

namespace gradmark::cpu {

// A token that an expert gets, and how much its answer counts.
struct Routed {
  int64_t row = 0;
  float share = 0;
};

// Adds a token to the lists of the experts that the router's logits choose.
inline void route(const op::Experts& experts, std::span<const float> logits, int64_t row,
                  std::vector<std::vector<Routed>>& by_expert) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  // The heap of a partial sort stays within bounds even if a logit is no number.
  std::ranges::partial_sort(order, order.begin() + experts.chosen, std::greater(), [&](int i) { return logits[i]; });
  const auto weight_of = [&](int expert) { return std::exp(logits[expert] - logits[order[0]]); };
  float total = 0;
  for (int i = 0; i < (experts.renormalizes ? experts.chosen : experts.count); ++i) total += weight_of(order[i]);
  for (int i = 0; i < experts.chosen; ++i) by_expert[order[i]].push_back({row, weight_of(order[i]) / total});
}

}  // namespace gradmark::cpu
