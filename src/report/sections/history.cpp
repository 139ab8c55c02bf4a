#include "report/study/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/statistics/regression.h"
#include "base/math/quantile.h"
#include "base/text/units.h"
#include "report/sections/common.h"
#include "report/study/pairing.h"

namespace gradmark {
namespace {

// With fewer runs of every case, the history is there only with --table.
constexpr size_t kFewestVisitsShown = 4;
constexpr size_t kMostVisitsDrawn = 400;

std::string minute_of(const Visit& visit) { return replace_all(visit.run->result->started.substr(0, 16), "T", " "); }

// The tags, hardware and software that are other than in the run before.
std::string what_changed(const Visit& before, const Visit& after) {
  std::vector<std::string> changes;
  using Tags = std::map<std::string, std::string>;
  Tags old = before.run->result->settings.system.tags.value_or(Tags());
  for (const auto& [key, value] : after.run->result->settings.system.tags.value_or(Tags())) {
    if (old[key] != value)
      changes.push_back(fmt::format("{} went from {} to {}", key, old[key].empty() ? "none" : old[key], value));
  }
  const Figure base{*before.run};
  const Figure other{*after.run};
  for (const Difference& difference : system_differences({&base, &other}, {}))
    changes.push_back(fmt::format("{} went from {} to {}", difference.what, difference.base, difference.other));
  return changes.empty() ? "" : " In that run, " + join(changes, "; ") + ".";
}

class HistorySection {
 public:
  HistorySection(const Study& study, int64_t series, bool names_owners)
      : study_(&study), series_(series), names_owners_(names_owners) {}

  void add(const CaseHistory& history) {
    std::vector<const Visit*> valid;
    std::vector<double> rates;
    std::vector<double> variances;
    for (const Visit& visit : history.visits) {
      if (!visit.rate) continue;
      valid.push_back(&visit);
      rates.push_back(visit.rate->value);
      if (visit.variance) variances.push_back(*visit.variance);
    }
    const std::vector<LevelChange> changes =
        level_changes(rates, series_, variances.empty() ? 0 : median_of(variances));
    const std::string case_text = describe(history.example->settings, study_->distinguishing_keys());
    const std::string subject = subject_of(history);
    std::map<const Visit*, double> steps;
    for (const LevelChange& change : changes) {
      const Visit& first = *valid[change.index];
      steps[&first] = change.ratio;
      findings_.emplace_back(first.run->result->started,
                             fmt::format("The throughput of {} {} by {}, starting with the run of {} UTC.{}", subject,
                                         change.ratio < 1 ? "fell" : "rose", format_percent(std::abs(change.ratio - 1)),
                                         minute_of(first), what_changed(*valid[change.index - 1], first)));
    }
    for (const Visit& visit : history.visits) add_row(history, case_text, visit, steps);
    if (valid.size() < 2) return;
    searched_ += valid.size() >= kFewestVisitsShown ? 1 : 0;
    std::vector<Chart>& charts = changes.empty() ? steady_ : changed_;
    if (charts.size() <= kMostCharts) charts.push_back(chart_of(subject, valid, rates, changes));
  }

  void finish(Document& document) {
    Section section{"History",
                    "Each point is one run, with the 95% confidence interval of its repeats. The grey line is the mean "
                    "level, and a dashed line marks the run at which a change began."};
    table_.note = fmt::format("A change is marked at the run in which it began. Finding one takes at least {} runs.",
                              kFewestVisitsShown);
    table_.is_on_request = searched_ == 0;
    section.charts = std::move(changed_);
    std::ranges::move(steady_, std::back_inserter(section.charts));
    section.charts_are_on_request = table_.is_on_request;
    section.tables.push_back(std::move(table_));
    document.add(std::move(section));
    std::ranges::stable_sort(findings_, std::greater(), &std::pair<std::string, std::string>::first);
    std::vector<std::string> texts;
    texts.reserve(findings_.size());
    for (auto& [started, text] : findings_) texts.push_back(std::move(text));
    document.add_findings("change", texts);
    if (texts.empty() && searched_ > 0)
      document.findings.push_back(
          {"history", fmt::format("From run to run, no change beyond the noise was found in {}.",
                                  format_count(searched_, "case"))});
  }

 private:
  // The study may know one owner as several systems, such as before and after a new driver.
  std::string subject_of(const CaseHistory& history) const {
    std::string subject = study_->subject(*history.example);
    subject.resize(subject.size() - study_->on_system(history.example->system).size());
    return names_owners_ ? subject + " on " + history.owner : subject;
  }

  void add_row(const CaseHistory& history, const std::string& case_text, const Visit& visit,
               const std::map<const Visit*, double>& steps) {
    const Result& result = *visit.run->result;
    const auto step = steps.find(&visit);
    Cell started(minute_of(visit));
    started.raw = result.started;
    table_.rows.push_back(
        {history.owner, name_in_suite(result).value_or(""), case_text, started, tags_text(result),
         visit.rate ? figure_cell(visit.rate->value) : Cell(), result.throughput ? result.throughput->unit : "",
         visit.rate ? figure_cell(visit.rate->low) : Cell(), visit.rate ? figure_cell(visit.rate->high) : Cell(),
         count_cell(std::ssize(visit.valid)), name_of(result.status),
         step == steps.end() ? Cell() : Cell(fmt::format("{:+.1f}%", 100 * (step->second - 1)), step->second - 1)});
  }

  static Chart chart_of(const std::string& subject, const std::vector<const Visit*>& valid,
                        std::span<const double> rates, std::vector<LevelChange> changes) {
    const std::string unit = valid[0]->run->result->throughput.value_or(Throughput()).unit;
    Chart chart{"history",
                "History of " + subject,
                "",
                {{"x", "start of the run (UTC)"}, {"y", fmt::format("throughput ({})", unit)}}};
    chart.commands = {valid.back()->run->command};
    if (valid.size() > kMostVisitsDrawn) chart.subtitle = fmt::format("The last {} runs", kMostVisitsDrawn);
    changes.push_back({valid.size()});
    for (size_t first = 0; const LevelChange& next : changes) {
      const double level = pool_rates(rates.subspan(first, next.index - first)).value;
      for (size_t i = std::max(first, valid.size() - std::min(valid.size(), kMostVisitsDrawn)); i < next.index; ++i) {
        const Result& result = *valid[i]->run->result;
        const Estimate rate = valid[i]->rate.value_or(Estimate());
        chart.data.push_back({{"role", i == first && i > 0 ? "change" : "run"},
                              {"x", result.started},
                              {"y", rate.value},
                              {"low", rate.low},
                              {"high", rate.high},
                              {"level", level},
                              {"tip", listed({minute_of(*valid[i]), rate_text(rate.value, unit) + interval_text(rate),
                                              tags_text(result)},
                                             "\n")}});
      }
      first = next.index;
    }
    return chart;
  }

  const Study* study_;
  int64_t series_;
  bool names_owners_;
  int64_t searched_ = 0;
  DataTable table_{"history",
                   "Each case over time",
                   {setting_column("system"),
                    setting_column("name"),
                    setting_column("case"),
                    {"started", "started (UTC)"},
                    {"tags"},
                    {"throughput"},
                    setting_column("unit"),
                    {"low", "95% low"},
                    {"high", "95% high"},
                    {"repeats"},
                    setting_column("status"),
                    {"change"}}};
  std::vector<Chart> changed_, steady_;
  // When, and what.
  std::vector<std::pair<std::string, std::string>> findings_;
};

}  // namespace

void add_history(Document& document, const Study& study) {
  const std::vector<CaseHistory> histories = histories_in(study);
  const int64_t searched =
      std::ranges::count_if(histories, [](const CaseHistory& one) { return one.visits.size() >= kFewestVisitsShown; });
  HistorySection section(
      study, std::max<int64_t>(1, searched),
      std::ranges::any_of(histories, [&](const CaseHistory& one) { return one.owner != histories[0].owner; }));
  for (const CaseHistory& history : histories) section.add(history);
  section.finish(document);
}

}  // namespace gradmark
