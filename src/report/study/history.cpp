#include "report/study/history.h"

#include <algorithm>

#include "analysis/statistics/regression.h"

namespace gradmark {
namespace {

Visit visit_of(const std::vector<const Run*>& repeats) {
  Visit visit{repeats[0]};
  std::vector<double> rates;
  for (const Run* run : repeats) {
    const auto& own = run->result->throughput;
    if (!own) continue;
    if (rates.empty()) visit = {run, {}, Estimate{own->value, own->low, own->high}};
    visit.valid.push_back(run->result);
    rates.push_back(own->value);
  }
  if (rates.size() < 2) return visit;
  visit.rate = pool_rates(rates);
  visit.variance = variance_of_log_mean(rates);
  return visit;
}

}  // namespace

std::vector<CaseHistory> histories_in(const Study& study) {
  // Results that name no run, and are of no suite, are each a run.
  std::vector<std::optional<size_t>> run_of(study.results().size());
  for (size_t number = 0; const RunOfResults& run : runs_among(study.results())) {
    for (const size_t member : run.members) run_of[member] = number;
    ++number;
  }
  std::vector<const Run*> valid;
  std::vector<const Run*> failed;
  for (const Run& run : study.runs()) {
    if (run_of[study.index_of(*run.result)] && !is_of_burn_in(*run.result))
      (run.result->throughput ? valid : failed).push_back(&run);
  }
  const auto case_of = [](const Run* run) {
    return std::tuple(owner_of(*run->result), name_in_suite(*run->result), run->settings);
  };
  std::vector<std::vector<const Run*>> cases = group_by(valid, case_of);
  std::multimap<std::pair<std::string, std::string>, size_t> by_model;
  for (size_t i = 0; i < cases.size(); ++i)
    by_model.emplace(std::pair(owner_of(*cases[i][0]->result), setting(cases[i][0]->settings, "model")), i);
  for (const std::vector<const Run*>& alike : group_by(failed, case_of)) {
    const auto [first, end] = by_model.equal_range({owner_of(*alike[0]->result), setting(alike[0]->settings, "model")});
    const auto found =
        std::find_if(first, end, [&](const auto& one) { return may_be_run_of(*alike[0], *cases[one.second][0]); });
    std::vector<const Run*>& runs = found == end ? cases.emplace_back() : cases[found->second];
    runs.insert(runs.end(), alike.begin(), alike.end());
  }

  std::vector<CaseHistory> histories;
  for (std::vector<const Run*>& runs : cases) {
    std::ranges::stable_sort(runs, {}, [](const Run* run) -> const std::string& { return run->result->started; });
    CaseHistory& history = histories.emplace_back(owner_of(*runs[0]->result), runs[0]);
    for (const auto& repeats : group_by(runs, [&](const Run* run) { return run_of[study.index_of(*run->result)]; })) {
      const Visit& visit = history.visits.emplace_back(visit_of(repeats));
      if (visit.rate) history.example = visit.run;
    }
  }
  return histories;
}

}  // namespace gradmark
