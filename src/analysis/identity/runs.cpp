#include "analysis/identity/runs.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "base/contains.h"

namespace gradmark {
namespace {

std::string turn_of(const Case& settings) {
  return fmt::format("{} {} {}", settings.tenant.value_or(0), settings.phase.value_or(SharePhase::kAlone),
                     settings.repeat);
}

// Takes results in the order in which they began.
class RunSorter {
 public:
  void add(const Result& result, size_t index) {
    const size_t run = result.run ? named_.try_emplace(*result.run, runs.size()).first->second : guess(result);
    if (run == runs.size()) runs.push_back({result.started});
    runs[run].members.push_back(index);
  }

  std::vector<RunOfResults> runs;

 private:
  size_t guess(const Result& result) {
    const Case& settings = result.settings;
    if (!result.suite && !settings.tenant) return runs.size();
    const std::string suite = result.suite ? result.suite->name : "";
    const std::string slot = (settings.tenant ? "" : suite_case_of(result)) + turn_of(settings);
    const auto has_room = [&](size_t run) { return !taken_.contains({run, slot}); };
    size_t& on_host = latest_on_host_.try_emplace({suite, result.machine.host}, kNoRun).first->second;
    size_t& anywhere = latest_.try_emplace(suite, kNoRun).first->second;
    if (on_host == kNoRun || !has_room(on_host)) {
      // Later tenants may be on other nodes of the job.
      const bool joins = settings.tenant > 1 && anywhere != kNoRun && has_room(anywhere);
      on_host = joins ? anywhere : runs.size();
    }
    if (settings.tenant || is_final_answer(result)) taken_.emplace(on_host, slot);
    return anywhere = on_host;
  }

  static constexpr size_t kNoRun = SIZE_MAX;
  std::map<std::string, size_t> named_;
  // By suite.
  std::map<std::string, size_t> latest_;
  std::map<std::pair<std::string, std::string>, size_t> latest_on_host_;
  std::set<std::pair<size_t, std::string>> taken_;
};

// `members` are in the order in which they began.
std::vector<size_t> without_superseded(const std::vector<size_t>& members, const std::vector<Result>& results) {
  std::vector<size_t> kept;
  // A suite may list one case in two entries.
  std::map<std::string, std::set<int>> later_entries;
  for (const size_t index : std::views::reverse(members)) {
    const Result& result = results[index];
    if (result.suite && !result.suite->key.empty()) {
      std::set<int>& later = later_entries[result.suite->key + turn_of(result.settings)];
      if ((!later.empty() && !is_final_answer(result)) || !later.insert(result.suite->entry).second) continue;
    }
    kept.push_back(index);
  }
  std::ranges::sort(kept);
  return kept;
}

}  // namespace

std::vector<RunOfResults> runs_among(const std::vector<Result>& results) {
  std::vector<size_t> order(results.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) -> const std::string& { return results[i].started; });
  RunSorter sorter;
  for (const size_t index : order) sorter.add(results[index], index);
  for (RunOfResults& run : sorter.runs) run.members = without_superseded(run.members, results);
  return std::move(sorter.runs);
}

std::string suite_case_of(const Result& result) {
  std::string text = fmt::format("{} {}", result.suite ? result.suite->entry : 0, result.settings.model.value_or(""));
  for (const auto& [option, value] : result.requested) {
    if (!contains({"repeat", "steps", "duration", "warmup", "timeout"}, option))
      text += fmt::format("\n{}={}", option, value);
  }
  return text + "\n";
}

std::optional<std::string> name_in_suite(const Result& result) {
  if (!result.suite || result.suite->title.empty()) return std::nullopt;
  const std::string& title = result.suite->title;
  const bool is_usual = result.settings.mode == Mode::kProbe
                            ? title.starts_with("probe")
                            : title == fmt::format("{} {}", result.settings.mode, result.settings.model.value_or(""));
  return is_usual ? std::nullopt : std::optional(title);
}

bool is_final_answer(const Result& result) {
  return (result.throughput && result.errors.empty()) || result.status == Status::kChecked ||
         result.status == Status::kDoesNotFit || result.status == Status::kUnsupported;
}

}  // namespace gradmark
