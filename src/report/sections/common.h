#pragma once

#include <string>
#include <vector>

#include "report/document/document.h"
#include "report/study/study.h"

// Each of these adds its section and its findings, if the results support them.
namespace gradmark {

void add_verdicts(Document& document, const std::vector<Result>& results);
// The metrics of each topic, and each figure's detailed tables.
void add_measurements(Document& document, const Study& study);
void add_throughput(Document& document, const Study& study);
void add_scaling(Document& document, const Study& study);
void add_caches(Document& document, const Study& study);
void add_emulation(Document& document, const Study& study);
// Of every rank that read real data, over time.
void add_utilization(Document& document, const Study& study);
void add_tenants(Document& document, const Study& study);
void add_batches(Document& document, const Study& study);
void add_timelines(Document& document, const Study& study);
void add_step_time(Document& document, const Study& study);
// Each case from run to run, with the changes of its level.
void add_history(Document& document, const Study& study);
// Of each case's newest run.
void add_gauges(Document& document, const Study& study);
void add_variants(Document& document, const Study& study);
void add_published(Document& document, const Study& study);
void add_problems(Document& document, const Study& study);
// One for each result, which fails if something went wrong with it.
void add_case_tests(Document& document, const Study& study);
// What was taken as equal on weak evidence.
void add_doubts(Document& document, const ModelNames& models, const Figures& figures);
void add_systems(Document& document, const Study& study);
void add_results(Document& document, const Study& study, const std::string& currency, bool every_metric);

// What they share.

// Past these a chart is no longer read, and past 8 series the colours repeat.
constexpr size_t kMostBars = 24;
constexpr size_t kMostSeries = 8;

// Those that are not empty.
std::string listed(std::vector<std::string> phrases, std::string_view separator = ", ");
// "12.8 images/s"
std::string rate_text(double value, const std::string& unit);
// " (95% CI 0.95 to 1.02)", or nothing if it has none.
std::string interval_text(const Estimate& estimate);
// A sentence to append if the two intervals overlap, and otherwise nothing.
std::string doubt_about_order(const Estimate& lower, const Estimate& higher);
// Three decimals, since the differences that matter between two versions are a few percent.
Cell fine_ratio(std::optional<double> ratio);
// A setting's column in a table, and its value there.
Column setting_column(const std::string& key);
Cell setting_cell(const std::string& key, const std::string& value);
// The system, these settings, the rate and its interval.
std::string tip_for(const Figure& figure, const Keys& keys);
// "resnet50 train", with its origin if that is not an ordinary measurement.
std::string heading_for(const Figure& figure);
// What all of them have in common, apart from the heading.
std::string shared_by(const Figures& figures);
// What tells each of them from the others: the system if there are several, and the settings that vary.
std::vector<std::string> names_within(const Figures& figures, const Keys& except = {});

// Those by which a monitoring system knows a case from night to night.
std::vector<std::pair<std::string, std::string>> labels_of(const Run& run, const std::string& system);
// "commit=1f2e3d, driver=580"
std::string tags_text(const Result& result);

Finding warned_finding(int64_t warned, int64_t results);

std::vector<std::string> commands_for(const Figures& figures);

// One bar for each, with its interval.
Chart bars_of(const Figures& figures, const std::vector<std::string>& names, const std::string& colour_key);

}  // namespace gradmark
