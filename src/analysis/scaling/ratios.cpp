#include "analysis/scaling/ratios.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/statistics/rate.h"
#include "models/hugging_face/folder.h"
#include "results/json.h"

namespace gradmark {
namespace {

// A label, or else a host. A log has no host, and at best names its GPU.
std::string system_behind(const Result& result) {
  if (result.settings.system.label) return "";
  if (result.origin != Origin::kImported) return result.machine.host;
  if (result.machine.gpu) return result.machine.gpu->name;
  return result.software.contains("log") ? result.software.at("log") : "";
}

// The same for equal settings on one system. The file behind a path may have changed, so what it held counts too.
std::string key_for(const Result& result, const Case& settings) {
  const bool is_file =
      settings.model == "llama" || is_model_folder(settings.model.value_or("")) || !result.model.flops_per_sample;
  return to_text(Json{settings, result.model.parameters, is_file ? result.model.fingerprint : std::nullopt}, -1) +
         system_behind(result);
}

// Without the rank count, and what follows from it.
std::string apart_from_ranks(const Result& result) {
  Case settings = result.settings;
  settings.ranks.reset();
  settings.exchange.sync.reset();
  settings.exchange.collectives.reset();
  settings.exchange.gradient_precision.reset();
  settings.exchange.shard.reset();
  settings.device = split(settings.device.text(), ':')[0];
  return key_for(result, settings);
}

// The rates of one work. A single rank that exchanges nothing belongs to every way of exchanging.
class RankCurves {
 public:
  void add(const Result& result) {
    const int ranks = result.settings.ranks.value_or(1);
    (is_single(result.settings) ? single_ : several_[way_of(result.settings)]).try_emplace(ranks, rate_of(result));
  }

  // For a result that has been added.
  std::optional<Scaling> scaling_for(const Result& result) const {
    const int ranks = result.settings.ranks.value_or(1);
    if (is_single(result.settings)) return several_.empty() ? std::nullopt : std::optional(Scaling{1, 1});
    const Rates& own = several_.at(way_of(result.settings));
    if (single_.size() + own.size() < 2) return std::nullopt;
    const auto [fewest, base] = *(single_.empty() ? own : single_).begin();
    const double speed_up = fewest == ranks && single_.empty() ? 1 : rate_of(result) / base;
    return Scaling{speed_up, speed_up * fewest / ranks};
  }

 private:
  using Way = std::tuple<std::optional<Sync>, std::optional<Transport>, std::optional<Precision>, std::optional<Shard>>;
  // By rank count.
  using Rates = std::map<int, double>;

  static bool is_single(const Case& settings) { return settings.ranks.value_or(1) == 1 && !settings.exchange.sync; }
  static Way way_of(const Case& settings) {
    return {settings.exchange.sync, settings.exchange.collectives, settings.exchange.gradient_precision,
            settings.exchange.shard};
  }

  Rates single_;
  std::map<Way, Rates> several_;
};

std::string apart_from_cache(const Result& result) {
  Case settings = result.settings;
  settings.input.cache.reset();
  return key_for(result, settings);
}

// What a run shares with that on the baseline copy.
std::string apart_from_storage(const Result& result) {
  Case settings = result.settings;
  settings.input.cache.reset();
  settings.input.data.clear();
  settings.input.label_offset.reset();
  settings.input.read_threads.reset();
  settings.input.split.reset();
  settings.input.baseline = settings.input.direct_io = false;
  return key_for(result, settings);
}

// Where several results share a key, they pair in their order, and the last reference serves those that are left.
void add_pairs(const std::vector<Result>& results, bool with_baseline, std::vector<StoragePair>& pairs) {
  std::map<std::string, std::pair<std::vector<size_t>, std::vector<size_t>>> alike;
  for (size_t i = 0; i < results.size(); ++i) {
    const Case& settings = results[i].settings;
    const bool is_reference = settings.input.cache == Cache::kWarm && settings.input.baseline == with_baseline;
    const bool is_tested = !settings.input.baseline && (with_baseline || settings.input.cache == Cache::kCold);
    if (!results[i].throughput || !settings.reads_data() || (!is_reference && !is_tested)) continue;
    auto& [tested, references] = alike[(with_baseline ? apart_from_storage : apart_from_cache)(results[i])];
    (is_reference ? references : tested).push_back(i);
  }
  for (const auto& [key, sides] : alike) {
    const auto& [tested, references] = sides;
    for (size_t i = 0; i < tested.size() && !references.empty(); ++i) {
      const size_t reference = references[std::min(i, references.size() - 1)];
      pairs.push_back({tested[i], reference, rate_of(results[tested[i]]) / rate_of(results[reference])});
    }
  }
}

}  // namespace

std::vector<std::optional<Scaling>> scaling_of(const std::vector<Result>& results) {
  std::map<std::string, RankCurves> works;
  std::vector<RankCurves*> work_of_result(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].throughput || results[i].settings.mode == Mode::kProbe) continue;
    work_of_result[i] = &works[apart_from_ranks(results[i])];
    work_of_result[i]->add(results[i]);
  }
  std::vector<std::optional<Scaling>> scaling(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (work_of_result[i] != nullptr) scaling[i] = work_of_result[i]->scaling_for(results[i]);
  }
  return scaling;
}

std::vector<StoragePair> storage_pairs(const std::vector<Result>& results) {
  std::vector<StoragePair> pairs;
  for (const bool with_baseline : {false, true}) add_pairs(results, with_baseline, pairs);
  std::ranges::stable_sort(pairs, {}, &StoragePair::tested);
  return pairs;
}

}  // namespace gradmark
