#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/json/json.h"

// What a report says, in no format yet. All text is plain, and each format escapes it for itself.
namespace gradmark {

struct Cell {
  Cell(std::string shown = {}, std::optional<double> exact = {}) : text(std::move(shown)), number(exact) {}
  Cell(const char* shown) : text(shown) {}

  // For people. Empty if it is not known.
  std::string text;
  // For programs, and for sorting.
  std::optional<double> number;
  // For programs, where there is no number and `text` has been made easier to read.
  std::string raw;

  const std::string& text_for_programs() const { return raw.empty() ? text : raw; }
};

// "2,375", or "211 M"
std::string short_figure(double value);

Cell figure_cell(std::optional<double> value);
Cell count_cell(std::optional<int64_t> value);
Cell share_cell(std::optional<double> share);
Cell ratio_cell(std::optional<double> ratio);
Cell hours_cell(std::optional<double> hours);
Cell money_cell(std::optional<double> amount, const std::string& currency);

struct Column {
  // For programs.
  std::string key;
  // For people, if the key with spaces will not do.
  std::string heading;
  // A page may name it once under the table, if all rows have the same.
  bool is_setting = false;

  std::string shown() const;
};

struct DataTable {
  // What --table takes.
  std::string name;
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  std::string note;
  // Too wide for a page or a terminal, so it is there only if asked for by name.
  bool is_for_screens = false;
  // The terminal's own account of the results has it too.
  bool is_in_terminal = false;
  // Rows of a label and a text, which a terminal shows without headings.
  bool is_list = false;
  // Another table shows the same to people, so it is there only with --table.
  bool is_on_request = false;

  // Those that have something in them.
  std::vector<size_t> filled_columns() const;
  bool is_numeric(size_t column) const;
};

// page/charts.js says what each kind needs.
struct Chart {
  std::string kind;
  std::string title;
  std::string subtitle;
  // The axes' titles, and the like.
  Json options = Json::object();
  // One object for each mark. Its `tip` is shown on hover.
  Json data = Json::array();
  std::vector<std::string> commands;
};

struct Finding {
  // "fastest", "cheapest", "invalid".
  std::string kind;
  std::string text;
};

struct Section {
  std::string title;
  std::string text;
  std::vector<Chart> charts;
  std::vector<DataTable> tables;
  // Sentences that follow the tables.
  std::vector<std::string> remarks;
  // A section with a verdict is the first page, before the findings, and ends with lines to sign.
  std::optional<Finding> verdict;
  std::vector<std::string> lines_to_sign;
  // As DataTable::is_on_request.
  bool charts_are_on_request = false;
};

// What a CI system shows as one test.
struct TestCase {
  enum class Outcome : uint8_t { kPassed, kFailed, kSkipped };

  std::string group;
  std::string name;
  Outcome outcome = Outcome::kPassed;
  std::string message;
  // Its figures, or what to do.
  std::string details;
  std::optional<double> seconds;
};

// What a monitoring system stores as one sample of a time series.
struct Gauge {
  // Without the prefix "gradmark_".
  std::string name;
  std::string help;
  std::vector<std::pair<std::string, std::string>> labels;
  double value = 0;
};

// What the author of a report adds to it.
struct FrontMatter {
  std::optional<std::string> title;
  std::string author;
  // Paragraphs.
  std::vector<std::string> notes;
};

struct Document {
  std::string title;
  std::string subtitle;
  std::vector<Finding> findings;
  std::vector<Section> sections;
  std::string author;
  // The author's own paragraphs.
  std::vector<std::string> notes;
  std::vector<TestCase> tests;
  std::vector<Gauge> gauges;

  // Unless it has no chart and no row. Charts past a page's worth are left out, and the section says so. Those that
  // share a title get what tells them apart added to it.
  void add(Section section);
  // Of one kind, in order of weight. Those past the first few are only counted.
  void add_findings(const std::string& kind, const std::vector<std::string>& texts);
  std::vector<const DataTable*> tables() const;
};

// There is no use in making more for one section.
constexpr size_t kMostCharts = 12;

}  // namespace gradmark
