#include "report/sections/gate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text/units.h"

namespace gradmark {
namespace {

Gauge passed_gauge(const Run& run, const Result& owner, const std::string& metric, bool passes) {
  auto labels = labels_of(run, owner_of(owner));
  labels.emplace_back("metric", metric);
  return {"gate_passed", "1 if the case is not shown to be past its limit, and 0 if it is.", labels,
          passes ? 1.0 : 0.0};
}

}  // namespace

std::string with_suite_name(const Result& result, const std::string& case_text) {
  const std::optional<std::string> name = name_in_suite(result);
  return name ? fmt::format("{} ({})", *name, case_text) : case_text;
}

void GateSection::fail(size_t test, const std::string& sentence) {
  TestCase& own = tests_[test];
  own.message = own.outcome == TestCase::Outcome::kFailed ? own.message + " " + sentence : sentence;
  own.outcome = TestCase::Outcome::kFailed;
}

void GateSection::add_pair(const Pairing& pairing, const std::string& case_text, const std::string& side) {
  const Estimate& ratio = pairing.ratio;
  pairings_.push_back(pairing);
  cases_.push_back(case_text);
  test_of_.push_back(tests_.size());
  tests_.push_back({.group = side,
                    .name = with_suite_name(*pairing.other->result, case_text),
                    .message = fmt::format("The throughput is {:.3f}x that of the base.", ratio.value),
                    .details = pairing.other->command});
  if (ratio.value < fail_below_)
    fail(tests_.size() - 1,
         fmt::format("The throughput is {:.3f}x that of the base, below {:g}.", ratio.value, fail_below_.value_or(0)));
  const auto labels = labels_of(*pairing.other, owner_of(*pairing.other->result));
  gauges_.push_back({"ratio", "The throughput of the other side over that of the base.", labels, ratio.value});
  if (!ratio.low || !ratio.high) return;
  gauges_.push_back({"ratio_low", "The lower end of its 95% confidence interval.", labels, *ratio.low});
  gauges_.push_back({"ratio_high", "The upper end of its 95% confidence interval.", labels, *ratio.high});
}

void GateSection::add_lost(const Figure& base, const std::string& case_text, const std::string& side,
                           const Run* failure) {
  const std::string name = with_suite_name(*base.result, case_text);
  const std::string sentence =
      failure == nullptr
          ? fmt::format("{} did not run in {}.", name, side)
          : fmt::format(
                "{} has stopped working in {}: {}.", name, side,
                listed({name_of(failure->result->status), fmt::format("{}", fmt::join(failure->result->reasons, ". "))},
                       ": "));
  const bool fails = failure != nullptr && !limits_.empty();
  tests_.push_back({.group = side,
                    .name = name,
                    .outcome = fails || fail_below_ ? TestCase::Outcome::kFailed : TestCase::Outcome::kSkipped,
                    .message = sentence});
  if (limits_.empty()) return;
  (fails ? failures_ : outcome_.doubts).push_back(sentence);
  table_.rows.push_back({case_text,
                         side,
                         fails ? "stopped working" : "did not run",
                         {},
                         {},
                         {},
                         {},
                         fails ? "FAILED" : "not judged",
                         name_in_suite(*base.result).value_or("")});
  if (fails) gauges_.push_back(passed_gauge(base, *failure->result, "throughput", false));
}

void GateSection::add_line(const GateLine& line) {
  const Figure& other = *pairings_[line.pairing].other;
  const size_t test = test_of_[line.pairing];
  const std::optional<bool> passes = line.passes();
  const char* verdict = "not judged";
  if (passes) verdict = *passes ? "passed" : "FAILED";
  table_.rows.push_back({cases_[line.pairing], tests_[test].group, line.metric, fine_ratio(line.ratio.value),
                         fine_ratio(line.ratio.low), fine_ratio(line.ratio.high),
                         Cell(fmt::format("{:g}x", line.limit), line.limit), verdict,
                         name_in_suite(*other.result).value_or("")});
  const std::string measured = fmt::format("The {} of {} in {} is {:.3f}x that of the base", line.metric,
                                           tests_[test].name, tests_[test].group, line.ratio.value);
  if (!passes) {
    outcome_.has_unjudged = true;
    const std::string sentence = measured + ", but one run on each side cannot be judged; measure with --repeat 5.";
    outcome_.doubts.push_back(sentence);
    if (tests_[test].outcome == TestCase::Outcome::kPassed)
      tests_[test] = {tests_[test].group, tests_[test].name, TestCase::Outcome::kSkipped, sentence};
    return;
  }
  gauges_.push_back(passed_gauge(other, *other.result, line.metric, *passes));
  const std::string interval = fmt::format("its confidence interval ({:.3f} to {:.3f})", line.ratio.low.value_or(0),
                                           line.ratio.high.value_or(0));
  if (!*passes) {
    failures_.push_back(fmt::format("{}, and all of {} is {} the limit of {:g}.", measured, interval,
                                    line.what == Gated::kThroughput ? "below" : "above", line.limit));
    fail(test, failures_.back());
  } else if (line.looks_worse()) {
    outcome_.doubts.push_back(fmt::format("{}, but {} still includes the limit of {:g}; more repeats would tell.",
                                          measured, interval, line.limit));
  }
}

GateSection::Outcome GateSection::finish(Document& document, const Figures& all) {
  const std::vector<GateLine> lines = judge_pairs(pairings_, limits_, all);
  for (const GateLine& line : lines) add_line(line);
  outcome_.has_failed = !failures_.empty();
  document.add_findings("gate", failures_);
  const int64_t judged = std::ranges::count_if(lines, [](const GateLine& line) { return line.passes().has_value(); });
  if (!limits_.empty() && failures_.empty()) {
    document.findings.push_back(judged > 0
                                    ? Finding{"passed", fmt::format("The gate passed: none of {} shows a regression.",
                                                                    format_count(judged, "comparison"))}
                                    : Finding{"warning", "The gate could judge nothing."});
    outcome_.has_unjudged = outcome_.has_unjudged || judged == 0;
  }
  document.add_findings("warning", outcome_.doubts);
  table_.note = fmt::format(
      "The ratio is other over base. Its interval is widened for {}, so that the chance of any false alarm is at most "
      "5%.",
      format_count(std::ssize(lines), "comparison"));
  Section section{
      "Regression gate",
      "A case fails only if its whole confidence interval is past the limit, or if it has stopped working."};
  section.tables.push_back(std::move(table_));
  document.add(std::move(section));
  std::map<std::pair<std::string, std::string>, int> uses;
  for (TestCase& test : tests_) {
    if (const int use = ++uses[{test.group, test.name}]; use > 1) test.name += fmt::format(" #{}", use);
  }
  document.tests = std::move(tests_);
  document.gauges = std::move(gauges_);
  return outcome_;
}

}  // namespace gradmark
