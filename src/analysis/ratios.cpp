#include "analysis/ratios.h"

namespace gradmark {
namespace {

// Without the rank count, and what follows from it.
Case apart_from_ranks(const Result& result) {
  Case settings = result.settings;
  settings.ranks.reset();
  settings.sync.reset();
  settings.collectives.reset();
  settings.gradient_precision.reset();
  settings.device = settings.device.substr(0, settings.device.find(':'));
  return settings;
}

bool same_way_of_exchanging(const Case& a, const Case& b) {
  return a.ranks == 1 || b.ranks == 1 ||
         (a.sync == b.sync && a.collectives == b.collectives && a.gradient_precision == b.gradient_precision);
}

bool is_reference_for(const Case& reference, Case tested) {
  if (tested.baseline) return false;
  if (reference.baseline) {
    tested.baseline = true;
    tested.data = reference.data;
    tested.label_offset = reference.label_offset;
    tested.read_threads = reference.read_threads;
    tested.split = reference.split;
    tested.direct_io = false;
  } else if (tested.cache != Cache::kCold) {
    return false;
  }
  tested.cache = Cache::kWarm;
  return tested == reference;
}

}  // namespace

std::vector<std::optional<Scaling>> scaling_of(const std::vector<Result>& results) {
  std::vector<Case> work;
  work.reserve(results.size());
  for (const Result& result : results) work.push_back(apart_from_ranks(result));
  std::vector<std::optional<Scaling>> scaling(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& own = results[i].throughput;
    if (!own || results[i].settings.mode == Mode::kProbe) continue;
    const int ranks = results[i].settings.ranks.value_or(1);
    int base_ranks = ranks;
    double base = own->value;
    bool has_other = false;
    for (size_t j = 0; j < results.size(); ++j) {
      const auto& other = results[j].throughput;
      const int other_ranks = results[j].settings.ranks.value_or(1);
      if (other_ranks == ranks || !other || work[j] != work[i] ||
          !same_way_of_exchanging(results[i].settings, results[j].settings))
        continue;
      has_other = true;
      if (other_ranks < base_ranks) {
        base_ranks = other_ranks;
        base = other->value;
      }
    }
    if (has_other) scaling[i] = Scaling{own->value / base, own->value / base * base_ranks / ranks};
  }
  return scaling;
}

std::vector<StoragePair> storage_pairs(const std::vector<Result>& results) {
  std::vector<StoragePair> pairs;
  for (size_t i = 0; i < results.size(); ++i) {
    for (size_t j = 0; j < results.size(); ++j) {
      const auto& tested = results[i].throughput;
      const auto& reference = results[j].throughput;
      if (tested && reference && results[j].settings.cache == Cache::kWarm &&
          is_reference_for(results[j].settings, results[i].settings)) {
        pairs.push_back({i, j, tested->value / reference->value});
      }
    }
  }
  return pairs;
}

}  // namespace gradmark
