#pragma once

#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "analysis/identity/runs.h"
#include "analysis/statistics/repeats.h"
#include "report/study/model_names.h"
#include "report/study/settings.h"

// Results from anywhere, sorted into systems and figures.
namespace gradmark {

struct Run {
  const Result* result = nullptr;
  Settings settings;
  // The label, or else the host; then in brackets whatever tells it from others of that name.
  std::string system;
  std::string command;
};

// The valid runs of one case on one system, in the order in which they started.
struct Figure : Run {
  std::vector<const Result*> runs;
  // Of one run, with its own interval; of several, with the interval that their scatter gives.
  Estimate rate;
  std::string unit;

  std::vector<double> rates() const;
  // As describe() does, with a lowered batch marked.
  std::string label(const Keys& keys) const;
};

using Figures = std::vector<const Figure*>;

// It points into the results, which must outlive it.
class Study {
 public:
  Study(const std::vector<Result>& results, const ModelNames& models);
  Study(const Study&) = delete;
  Study& operator=(const Study&) = delete;

  // One for each result, in order.
  const std::vector<Run>& runs() const { return runs_; }
  // Its place among the results that the study was made of.
  size_t index_of(const Result& result) const { return &result - results_->data(); }
  Figures figures() const;
  // A certificate has its own account of them.
  void drop_burn_in_figures();
  // Not a tenant's, a probe's, or that of a language model's server, which are not ranked by throughput alone.
  Figures plain_figures() const;
  // The model, the mode, and whatever else varies here, apart from what the systems' names tell.
  const Keys& distinguishing_keys() const { return distinguishing_keys_; }
  const std::vector<Result>& results() const { return *results_; }

  // For a sentence: "resnet50 training (cold cache, 2 ranks) on filer". It names only what tells the case from others
  // of that model on that system, apart from `except`, and the system only if there are several.
  std::string subject(const Run& run, const Keys& except = {}) const;
  // The same with no system, and only the settings that make it other work: "resnet50 training (fp32)".
  std::string work_text(const Run& run) const;
  // " on filer", or nothing if there is one system.
  std::string on_system(const std::string& system) const { return has_many_systems_ ? " on " + system : ""; }

 private:
  void find_telling_keys();

  const std::vector<Result>* results_;
  bool has_many_systems_ = false;
  // By system, model and mode. With no system, those of the work.
  std::map<std::tuple<std::string, std::string, std::string>, Keys> telling_keys_;
  std::vector<Run> runs_;
  std::vector<Figure> figures_;
  Keys distinguishing_keys_;
};

// The label, or else the host.
std::string owner_of(const Result& result);

// Whether a run that gave no result, and so has left some settings open, was one of that case.
bool may_be_run_of(const Run& failure, const Run& measured, const Keys& across = {});

// Those that vary among the figures, apart from `except` and from what the systems' names tell.
Keys varying_keys(const Figures& figures, const Keys& except = {});

// In the order in which their keys first appear.
template <class Item, class KeyOf>
std::vector<std::vector<Item>> group_by(const std::vector<Item>& items, const KeyOf& key_of) {
  std::map<std::decay_t<std::invoke_result_t<KeyOf, const Item&>>, size_t> places;
  std::vector<std::vector<Item>> groups;
  for (const Item& item : items) {
    const size_t place = places.try_emplace(std::invoke(key_of, item), groups.size()).first->second;
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(item);
  }
  return groups;
}

// By system, and by all settings but these.
std::vector<Figures> series_across(const Figures& figures, const Keys& keys);

const Figure* fastest_of(const Figures& figures);

// The engine on which to rank figures of one work: torch if it has several systems, or else the one that has the most.
std::string ranking_engine(const Figures& figures);

inline bool is_of_burn_in(const Result& result) { return result.suite && !result.suite->checks.empty(); }

}  // namespace gradmark
