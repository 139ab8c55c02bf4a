#include "cli/commands/documents.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/cost/cost.h"
#include "analysis/verdicts/strict.h"
#include "base/contains.h"
#include "base/error.h"
#include "base/io/atomic_file.h"
#include "base/io/lines.h"
#include "compat/logs/import.h"
#include "report/terminal/console.h"
#include "results/load.h"

namespace gradmark {
namespace {

void check_own_price(const Result& result) {
  if (result.settings.system.price) parse_hourly_price(*result.settings.system.price);
}

}  // namespace

std::vector<Option> document_options() {
  return {
      {"format", "NAME",
       "text, html, csv, md, json, junit or openmetrics (default: from the extension of --output, or text)", "Output"},
      {"output", "FILE", "write to this file (also -o)", "Output"},
      {"table", "NAME", "print only this table, such as history, or all for every table", "Output"},
      {"anonymize", "", "drop host names, user names, serial numbers and paths", "Output"},
      json_option()};
}

Format format_asked_for(const Arguments& arguments) {
  if (const auto name = arguments.get("format")) {
    const auto format = parse_name<Format>("format", *name);
    return arguments.has("json") ? Format::kJson : format;
  }
  if (arguments.has("json")) return Format::kJson;
  const std::string ending = lower_case(fs::path(arguments.get("output").value_or("")).extension().string());
  for (const std::string& name : all_names<Format>()) {
    if (ending == "." + name) return parse_name<Format>("format", name);
  }
  if (ending == ".xml") return Format::kJunit;
  if (ending == ".prom") return Format::kOpenMetrics;
  return ending == ".htm" ? Format::kHtml : Format::kText;
}

LoadedResults read_operands(const std::vector<std::string>& operands, const Arguments& arguments) {
  const std::optional<fs::path> output = arguments.get("output");
  LoadedResults loaded =
      load_results({operands.begin(), operands.end()}, import_log, {.check = check_own_price, .output = output});
  if (output) {
    for (const std::string& file : arguments.all("prices")) refuse_to_overwrite(file, *output);
    for (const Result& result : loaded.results) {
      for (const fs::path& file : files_beside_log(result)) refuse_to_overwrite(file, *output);
    }
  }
  for (const Diagnostic& problem : loaded.problems) print_message("skipped", problem);
  if (loaded.results.empty()) {
    throw InputError("no results found in " + join(operands, ", "),
                     "give result files, folders of them, or the log of rank 0");
  }
  return loaded;
}

bool fails_strictly(const std::vector<Result>& results, const Arguments& arguments, const std::string& prefix) {
  if (!arguments.has("strict")) return false;
  const std::vector<std::string> failures = strict_failures(results);
  for (const std::string& failure : failures) print_message("strict", prefix + failure, "");
  return !failures.empty();
}

void select_table(Document& document, const std::string& name) {
  std::vector<std::string> names{"all"};
  for (Section& section : document.sections) {
    section.charts_are_on_request = false;
    for (DataTable& table : section.tables) table.is_on_request = false;
  }
  for (const DataTable* table : document.tables()) names.push_back(table->name);
  if (!contains(names, name))
    throw InputError(fmt::format("--table: these results give no table '{}'", name),
                     "give one of: " + join(names, ", "));
  if (name == "all") return;
  std::erase_if(document.findings, [&](const Finding& one) { return name != "history" || one.kind != "change"; });
  for (Section& section : document.sections) {
    section.verdict.reset();
    std::erase_if(section.tables, [&](const DataTable& table) { return table.name != name; });
  }
  std::erase_if(document.sections, [](const Section& section) { return section.tables.empty(); });
}

FrontMatter front_matter(const Arguments& arguments) {
  constexpr int64_t kLargestNotes = 100'000;
  FrontMatter front{arguments.get("title"), arguments.get("author").value_or("")};
  const auto file = arguments.get("notes");
  if (!file) return front;
  if (const auto output = arguments.get("output")) refuse_to_overwrite(*file, *output);
  const std::string text = read_text(*file, kLargestNotes);
  if (text.find('\0') != std::string::npos)
    throw InputError(*file + ": it is not text", "save the notes as plain text");
  // Blank lines divide paragraphs.
  bool goes_on = false;
  for (const std::string& line : split(text, '\n')) {
    const std::string words = join(split_words(line), " ");
    if (!words.empty()) (goes_on ? front.notes.back() += ' ' : front.notes.emplace_back()) += words;
    goes_on = !words.empty();
  }
  return front;
}

void write_output(const Arguments& arguments, const std::string& text) {
  if (const auto file = arguments.get("output")) return write_atomically(*file, text);
  print(text);
}

}  // namespace gradmark
