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
// "2,375", or "94.0 G"
std::string short_figure(double value);
// "12.8 images/s"
std::string rate_text(double value, const std::string& unit);
// The system, these settings, the rate and its interval.
std::string tip_for(const Figure& figure, const Keys& keys);
// "resnet50 train", with its origin if that is not an ordinary measurement.
std::string heading_for(const Figure& figure);
// What all of them have in common, apart from the heading.
std::string shared_by(const Figures& figures);
// What tells each of them from the others: the system if there are several, and the settings that vary.
std::vector<std::string> names_within(const Figures& figures, const Keys& except = {});
// "resnet50 train, fp32", with those keys of the work that the study varies.
std::string work_text(const Figure& figure, const Study& study);

Finding warned_finding(int64_t warned, int64_t results);

std::vector<std::string> commands_for(const Figures& figures);

// One bar for each, with its interval.
Chart bars_of(const Figures& figures, const std::vector<std::string>& names, const std::string& colour_key);

}  // namespace gradmark
