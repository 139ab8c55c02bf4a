#include "report/document/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/contains.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "options/money.h"

namespace gradmark {
namespace {

constexpr size_t kMostFindingsOfAKind = 4;

std::vector<std::string> phrases_in(const std::string& subtitle) {
  const std::string first_sentence = subtitle.substr(0, subtitle.find(". "));
  std::vector<std::string> phrases = split(replace_all(replace_all(first_sentence, ": ", ","), "; ", ","), ',');
  for (std::string& phrase : phrases) phrase = std::string(trim(phrase));
  return phrases;
}

void tell_apart(std::vector<Chart>& charts) {
  std::map<std::string, std::vector<Chart*>> by_title;
  for (Chart& chart : charts) by_title[chart.title].push_back(&chart);
  std::map<std::string, int> uses;
  for (const auto& [title, alike] : by_title) {
    for (Chart* chart : alike) {
      std::vector<std::string> own = phrases_in(chart->subtitle);
      std::erase_if(own, [&, &all = alike](const std::string& phrase) {
        return std::ranges::all_of(all, [&](const Chart* one) { return contains(phrases_in(one->subtitle), phrase); });
      });
      if (!own.empty()) chart->title += " (" + join(own, ", ") + ")";
      if (const int use = ++uses[chart->title]; use > 1) chart->title += fmt::format(" #{}", use);
    }
  }
}

}  // namespace

std::string short_figure(double value) {
  if (value < 1e7) return format_figure(value);
  if (value < 999.5e6) return format_figure(value / 1e6) + " M";
  return value < 999.5e9 ? format_figure(value / 1e9) + " G" : format_figure(value / 1e12) + " T";
}

Cell figure_cell(std::optional<double> value) { return value ? Cell(short_figure(*value), value) : Cell(); }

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
  tell_apart(section.charts);
  sections.push_back(std::move(section));
}

void Document::add_findings(const std::string& kind, const std::vector<std::string>& texts) {
  for (size_t i = 0; i < texts.size(); ++i) {
    if (i == kMostFindingsOfAKind && texts.size() > i + 1)
      return findings.push_back(
          {kind, fmt::format("{} more findings of this kind are left out here; the tables have every case.",
                             format_count(std::ssize(texts) - i))});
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
