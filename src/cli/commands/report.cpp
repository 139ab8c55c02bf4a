#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "cli/commands/commands.h"
#include "cli/commands/cost_options.h"
#include "cli/commands/documents.h"
#include "options/serving.h"
#include "report/sections/report.h"
#include "report/study/anonymize.h"
#include "report/terminal/console.h"
#include "report/terminal/run_report.h"
#include "results/json.h"

namespace gradmark {
namespace {

// Prices and the baseline go by the real names, so this comes after they have been looked up.
void hide_names(std::vector<Result>& results, ReportRequest& request) {
  auto& baseline = request.question.baseline;
  const auto named = std::ranges::find_if(
      results, [&](const Result& result) { return owner_of(result) == baseline || result.machine.host == baseline; });
  std::vector<Result*> all;
  all.reserve(results.size());
  for (Result& result : results) all.push_back(&result);
  anonymize(all);
  if (named != results.end()) baseline = owner_of(*named);
  if (!request.skipped.empty()) request.skipped = {{format_count(std::ssize(request.skipped), "unreadable result")}};
  std::erase_if(request.prices.warnings,
                [](const std::string& warning) { return warning.starts_with("no result has"); });
}

std::string report_text(const std::vector<Result>& results, const ReportRequest& request, Format format,
                        std::optional<std::string> table) {
  if (format == Format::kJson && !table) return to_text(results) + "\n";
  if (format == Format::kCsv && !table) table = "results";
  Document document = build_report(results, request);
  if (table) select_table(document, *table);
  if (table || format != Format::kText) return render(document, format);
  // The table that a run prints stands in for that of every result.
  for (Section& section : document.sections)
    std::erase_if(section.tables, [](const DataTable& one) { return one.is_for_screens || one.is_in_terminal; });
  return text_report(results) + "\n" + render(document, format);
}

int report(const Arguments& arguments) {
  const Format format = format_asked_for(arguments);
  ReportRequest request{.question = cost_question(arguments),
                        .published = arguments.has("published"),
                        .every_metric = format == Format::kCsv || format == Format::kJson,
                        .front = front_matter(arguments),
                        .with_gauges = format == Format::kOpenMetrics};
  if (const auto text = arguments.get("ttft-limit")) request.limits.ttft = parse_latency_limit("--ttft-limit", *text);
  if (const auto text = arguments.get("tpot-limit")) request.limits.tpot = parse_latency_limit("--tpot-limit", *text);
  const std::vector<SystemPrices> prices = given_prices(arguments);
  auto [results, problems] = read_operands(arguments.operands, arguments);
  settle_interruptions(request.question, results);
  const auto table = arguments.get("table");
  if (request.limits.any() && std::ranges::none_of(results, &Case::serves_tokens, &Result::settings))
    print_message("note",
                  "--ttft-limit and --tpot-limit have no effect here: no result is of a language model's server", "");
  const bool is_plain_data = (format == Format::kJson || format == Format::kCsv) && !table;
  if (is_plain_data && (request.published || arguments.has("job")))
    print_message("note", "--job and --published show in other tables than that of the results", "add --table all");

  // Results in two currencies can still be printed as they are.
  if (format != Format::kJson || table || !prices.empty())
    request.prices = price_results(results, prices, request.question);
  for (const std::string& warning : request.prices.warnings) print_message("warning", warning, "");
  request.skipped = problems;
  if (arguments.has("anonymize")) hide_names(results, request);
  write_output(arguments, report_text(results, request, format, table));
  const std::vector<std::string> names =
      format == Format::kText ? names_in_text_report(results) : std::vector<std::string>();
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string prefix = results.size() > 1 ? names[i] + ": " : "";
    for (const Diagnostic& warning : results[i].warnings) print_message("warning", warning.prefixed(prefix));
    for (const Diagnostic& error : results[i].errors) print_message("error", error.prefixed(prefix));
    for (const Diagnostic& reason : results[i].reasons)
      print_message(name_of(results[i].status), reason.prefixed(prefix));
  }
  return fails_strictly(results, arguments) || !problems.empty() ? 1 : 0;
}

}  // namespace

Command report_command() {
  std::vector<Option> options = document_options();
  options.push_back({"title", "TEXT", "the title of an HTML, Markdown or JUnit report", "Output"});
  options.push_back({"author", "TEXT", "the report's author", "Output"});
  options.push_back({"notes", "FILE", "plain text that goes under the title; blank lines divide paragraphs", "Output"});
  options.push_back({"published", "", "add NVIDIA's and Lambda's figures for the same GPUs", "Output"});
  options.push_back({"strict", "",
                     "exit 1 if a case has no valid result, a check was not judged, or a threshold was missed",
                     "Output"});
  std::ranges::move(cost_options(), std::back_inserter(options));
  options.push_back({"ttft-limit", "TIME",
                     "name the cheapest server that meets this SLO on p99 time to first token (TTFT)", "Serving"});
  options.push_back({"tpot-limit", "TIME",
                     "the same for time per output token (TPOT) (default: the results' own limits)", "Serving"});
  return {
      "report",
      "Make a report with findings, tables, charts and costs from result files, folders, or the log of a job's rank 0.",
      {"RESULTS..."},
      options,
      R"(report lab/ cloud/ --prices prices.csv --job "90 epochs of 1281167" -o report.html)",
      report};
}

}  // namespace gradmark
