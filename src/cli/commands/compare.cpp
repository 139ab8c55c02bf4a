#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "cli/commands/commands.h"
#include "cli/commands/documents.h"
#include "report/sections/comparison.h"
#include "report/study/anonymize.h"
#include "report/terminal/console.h"
#include "results/load.h"

namespace gradmark {
namespace {

CompareRequest compare_request(const Arguments& arguments) {
  CompareRequest request;
  const Keys keys = all_setting_keys();
  for (const std::string& list : arguments.all("across")) {
    for (std::string key : split(list, ',')) {
      std::ranges::replace(key, '-', '_');
      request.across.push_back(keys[index_of_choice("key", trim(key), keys)]);
    }
  }
  if (const auto text = arguments.get("fail-below")) {
    request.fail_below = real_number("--fail-below", *text, false);
    if (*request.fail_below > 10)
      throw InputError(fmt::format("--fail-below: '{}' is a ratio", *text), "write 95% as 0.95");
  }
  for (const Gated what : {Gated::kThroughput, Gated::kLatency, Gated::kMemory}) {
    for (const std::string& text : arguments.all(name_of(what).substr(2)))
      request.limits.push_back(parse_gate_limit(what, text));
  }
  if (const auto text = arguments.get("tolerance")) {
    request.tolerance = share_in("--tolerance", *text, /*may_be_zero=*/false);
    if (request.tolerance >= 1)
      throw InputError(fmt::format("--tolerance: '{}' is 100% or more", *text), "write it as 2% or 0.02");
  }
  return request;
}

int compare(const Arguments& arguments) {
  const Format format = format_asked_for(arguments);
  const CompareRequest request = compare_request(arguments);
  std::vector<NamedResults> operands;
  bool has_skipped = false;
  for (const std::string& operand : arguments.operands) {
    LoadedResults loaded = read_operands({operand}, arguments);
    has_skipped = has_skipped || !loaded.problems.empty();
    operands.push_back({operand, std::move(loaded.results)});
  }
  if (arguments.has("anonymize")) {
    std::vector<Result*> all;
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i].name = i == 0 ? "base" : fmt::format("other-{}", i);
      for (Result& result : operands[i].results) all.push_back(&result);
    }
    anonymize(all);
  }
  bool is_incomplete = false;
  for (const NamedResults& operand : operands)
    is_incomplete = fails_strictly(operand.results, arguments, operand.name + ": ") || is_incomplete;
  auto [document, has_tripped, uncompared, losses, gate] = compare_results(std::move(operands), request);
  const bool has_ratios = std::ranges::count(document.tables(), "ratios", &DataTable::name) > 0;
  select_table(document, arguments.get("table").value_or(format == Format::kCsv && has_ratios ? "ratios" : "all"));
  write_output(arguments, render(document, format));
  if (has_tripped) print_message("failed", "a case is below --fail-below, or has no valid result", "");
  if (gate.has_failed) print_message("failed", "a case is shown to be past its limit, or has stopped working", "");
  if (arguments.has("strict") && gate.has_unjudged) {
    print_message("strict", "the gate could not judge every case", "measure with --repeat 5");
    is_incomplete = true;
  } else if (format != Format::kText || arguments.has("output")) {
    for (const std::string& doubt : gate.doubts) print_message("warning", doubt, "");
  }
  if (arguments.has("strict") && uncompared > 0) {
    print_message("strict", format_count(uncompared, "case") + " could not be compared", "");
    is_incomplete = true;
  } else if ((request.fail_below || !request.limits.empty()) && !has_tripped) {
    for (const std::string& loss : losses) print_message("warning", loss, "add --strict to fail on that");
  }
  return has_tripped || gate.has_failed || has_skipped || is_incomplete ? 1 : 0;
}

}  // namespace

Command compare_command() {
  std::vector<Option> options{
      {"across", "KEY,...", "pair cases that differ in this, such as engine, precision or batch", "Comparing",
       /*repeats=*/true},
      {"fail-slower", "[CASE=]RATIO",
       "exit 1 if a case has stopped working, or the whole confidence interval of its throughput ratio is below this, "
       "such as 0.98; repeat it with CASE= for other limits",
       "Regression gate", /*repeats=*/true},
      {"fail-latency", "[CASE=]RATIO",
       "the same if its p99 latency, or TTFT or TPOT, is shown to be above this ratio, such as 1.1", "Regression gate",
       /*repeats=*/true},
      {"fail-memory", "[CASE=]RATIO", "the same for its peak GPU and host memory", "Regression gate", /*repeats=*/true},
      {"fail-below", "RATIO", "exit 1 if a case's measured throughput ratio is below this, however noisy it is",
       "Regression gate"},
      {"strict", "",
       "exit 1 if a case has no valid result or nothing to compare with, a check was not judged, or a threshold was "
       "missed",
       "Comparing"},
      {"tolerance", "SHARE", "the largest difference that counts as the same speed (default: 2%)", "Comparing"}};
  std::ranges::move(document_options(), std::back_inserter(options));
  return {"compare",
          "Compare results with a baseline (the first), or the systems in one folder, and gate CI on regressions.",
          {"RESULTS..."},
          options,
          "compare before/ after/ --fail-slower 0.98",
          compare};
}

}  // namespace gradmark
