#include "report/document/document.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "options/money.h"

namespace gradmark {
namespace {

constexpr size_t kMostFindingsOfAKind = 4;

}  // namespace

Cell figure_cell(std::optional<double> value) { return value ? Cell(format_figure(*value), value) : Cell(); }

Cell count_cell(std::optional<int64_t> value) {
  return value ? Cell(format_count(*value), static_cast<double>(*value)) : Cell();
}

Cell share_cell(std::optional<double> share) { return share ? Cell(format_percent(*share), share) : Cell(); }

Cell ratio_cell(std::optional<double> ratio) { return ratio ? Cell(format_figure(*ratio) + "x", ratio) : Cell(); }

Cell hours_cell(std::optional<double> hours) { return hours ? Cell(format_seconds(*hours * 3600), hours) : Cell(); }

Cell money_cell(std::optional<double> amount, const std::string& currency) {
  return amount ? Cell(format_money(*amount, currency), amount) : Cell();
}

std::string Column::shown() const {
  std::string text = heading.empty() ? key : heading;
  if (heading.empty()) std::ranges::replace(text, '_', ' ');
  return text;
}

std::vector<size_t> DataTable::filled_columns() const {
  std::vector<size_t> filled;
  for (size_t column = 0; column < columns.size(); ++column) {
    if (std::ranges::any_of(rows, [&](const auto& row) { return !row.at(column).text.empty(); }))
      filled.push_back(column);
  }
  return filled;
}

bool DataTable::is_numeric(size_t column) const {
  return std::ranges::all_of(rows, [&](const auto& row) { return row[column].number || row[column].text.empty(); });
}

void Document::add(Section section) {
  std::erase_if(section.tables, [](const DataTable& table) { return table.rows.empty(); });
  if (section.charts.empty() && section.tables.empty()) return;
  if (section.charts.size() > kMostCharts) {
    section.charts.resize(kMostCharts);
    section.text +=
        fmt::format(" Only the first {} charts are drawn; report on fewer results to see others.", kMostCharts);
  }
  sections.push_back(std::move(section));
}

void Document::add_findings(const std::string& kind, const std::vector<std::string>& texts) {
  for (size_t i = 0; i < texts.size(); ++i) {
    if (i == kMostFindingsOfAKind && texts.size() > i + 1)
      return findings.push_back(
          {kind, fmt::format("The tables have {} more like these.", format_count(std::ssize(texts) - i))});
    findings.push_back({kind, texts[i]});
  }
}

std::vector<const DataTable*> Document::tables() const {
  std::vector<const DataTable*> all;
  for (const Section& section : sections) {
    for (const DataTable& table : section.tables) {
      if (!table.is_on_request) all.push_back(&table);
    }
  }
  return all;
}

}  // namespace gradmark
