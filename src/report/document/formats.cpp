#include "report/document/formats.h"

#include <fmt/format.h>

#include <cmath>

#include "report/document/table.h"
#include "results/load.h"

namespace gradmark {
namespace {

std::string in_columns(const DataTable& table) {
  Table plain;
  for (const Column& column : table.columns) plain.headers.push_back(column.shown());
  for (const auto& row : table.rows) {
    auto& cells = plain.rows.emplace_back();
    for (const Cell& cell : row) cells.push_back(cell.text);
  }
  return to_text(plain);
}

std::string terminal_table(const DataTable& table) {
  std::string text = table.is_list ? "" : in_columns(table);
  for (size_t row = 0; table.is_list && row < table.rows.size(); ++row)
    text += labelled(table.rows[row][0].text, table.rows[row][1].text);
  return table.note.empty() ? text : fmt::format("{}  {}\n", text, printable(table.note));
}

std::string render_text(const Document& document) {
  std::string text = document.findings.empty() ? "" : "Findings\n";
  for (const Finding& finding : document.findings) text += fmt::format("  {}\n", printable(finding.text));
  for (const DataTable* table : document.tables()) {
    text += fmt::format("{}{}\n{}", text.empty() ? "" : "\n", table->title, in_columns(*table));
    if (!table->note.empty()) text += fmt::format("  {}\n", printable(table->note));
  }
  return text;
}

// Also against what some renderers make of plain text: links from addresses, and mathematics between dollars.
std::string markdown_text(std::string_view text) {
  const std::string plain = printable(text);
  std::string safe;
  for (size_t i = 0; i < plain.size(); ++i) {
    const char c = plain[i];
    if (c == '<' || c == '>' || c == '&') {
      safe += std::map<char, const char*>{{'<', "&lt;"}, {'>', "&gt;"}, {'&', "&amp;"}}.at(c);
      continue;
    }
    const bool starts_link = (c == ':' && plain.compare(i, 3, "://") == 0) || (c == '.' && safe.ends_with("www"));
    const bool starts_block = i == 0 && (c == '#' || c == '-' || c == '+');
    if (starts_link || starts_block || std::string_view("\\`*_[]|~$@").find(c) != std::string::npos) safe += '\\';
    safe += c;
  }
  return safe;
}

std::string markdown_table(const DataTable& table) {
  const std::vector<size_t> columns = table.filled_columns();
  std::string text = "|";
  std::string rule = "|";
  for (const size_t column : columns) {
    text += fmt::format(" {} |", markdown_text(table.columns[column].shown()));
    rule += table.is_numeric(column) ? "--:|" : "---|";
  }
  text += fmt::format("\n{}\n", rule);
  for (const auto& row : table.rows) {
    for (const size_t column : columns) text += fmt::format("| {} ", markdown_text(row[column].text));
    text += "|\n";
  }
  return table.note.empty() ? text : fmt::format("{}\n{}\n", text, markdown_text(table.note));
}

std::string markdown_tables(const Section& section) {
  std::string text;
  for (const DataTable& table : section.tables)
    text += table.is_on_request ? "" : fmt::format("\n## {}\n\n{}", table.title, markdown_table(table));
  return text;
}

std::string render_markdown(const Document& document) {
  std::string text = fmt::format("# {}\n", markdown_text(document.title));
  if (!document.author.empty()) text += fmt::format("\n{}\n", markdown_text(document.author));
  text += fmt::format("\n{}\n", markdown_text(document.subtitle));
  for (const std::string& note : document.notes) text += fmt::format("\n{}\n", markdown_text(note));
  for (const Section& section : document.sections) {
    if (!section.verdict) continue;
    text += fmt::format("\n**{}**\n\n{}\n{}", markdown_text(section.verdict->text), markdown_text(section.text),
                        markdown_tables(section));
    for (const std::string& line : section.lines_to_sign)
      text += fmt::format("\n{}: {}\n", line, markdown_text(std::string(30, '_')));
  }
  if (!document.findings.empty()) text += "\n## Findings\n\n";
  for (const Finding& finding : document.findings) text += fmt::format("- {}\n", markdown_text(finding.text));
  for (const Section& section : document.sections) text += section.verdict ? "" : markdown_tables(section);
  return text;
}

// A spreadsheet takes text that starts like a formula for one, and may divide a line at semicolons.
std::string csv_text(std::string_view text) {
  std::string safe;
  bool at_start = true;
  for (const char c : printable(text)) {
    if (at_start && std::string_view("=+-@").find(c) != std::string::npos) safe += '\'';
    at_start = c == ';' || (at_start && (c == ' ' || c == '"'));
    safe.append(c == '"' ? 2 : 1, c);
  }
  return safe.find_first_of(",;\"") == std::string::npos ? safe : '"' + safe + '"';
}

std::string render_csv(const Document& document) {
  const std::vector<const DataTable*> tables = document.tables();
  std::string text;
  for (const DataTable* table : tables) {
    if (tables.size() > 1) text += fmt::format("{}{}\n", text.empty() ? "" : "\n", table->name);
    for (const Column& column : table->columns) text += csv_text(column.key) + ",";
    text.back() = '\n';
    for (const auto& row : table->rows) {
      for (const Cell& cell : row)
        text += (cell.number ? fmt::format("{}", *cell.number) : csv_text(cell.text_for_programs())) + ",";
      text.back() = '\n';
    }
  }
  return text;
}

Json json_value(const Cell& cell) {
  if (!cell.number) return cell.text.empty() ? Json() : Json(cell.text_for_programs());
  const bool is_whole = std::abs(*cell.number) < 1e15 && *cell.number == std::floor(*cell.number);
  return is_whole ? Json(static_cast<int64_t>(*cell.number)) : Json(*cell.number);
}

std::string render_json(const Document& document) {
  Json findings = Json::array();
  for (const Finding& finding : document.findings) findings.push_back({{"kind", finding.kind}, {"text", finding.text}});
  Json tables = Json::object();
  for (const DataTable* table : document.tables()) {
    Json& rows = tables[table->name] = Json::array();
    for (const auto& row : table->rows) {
      Json& object = rows.emplace_back();
      for (size_t i = 0; i < row.size(); ++i) object[table->columns.at(i).key] = json_value(row[i]);
    }
  }
  Json all{{kTablesKey, 1}};
  all["findings"] = std::move(findings);
  all["tables"] = std::move(tables);
  return to_text(all) + "\n";
}

}  // namespace

std::string render_terminal(const Document& document) {
  std::vector<std::string> blocks;
  for (const Section& section : document.sections) {
    if (!section.title.empty()) blocks.push_back(printable(section.title) + "\n");
    for (const DataTable& table : section.tables) {
      // A list stands right under its title.
      if (!table.is_list || section.title.empty()) blocks.emplace_back();
      blocks.back() += terminal_table(table);
    }
    if (!section.remarks.empty()) blocks.emplace_back();
    for (const std::string& remark : section.remarks) blocks.back() += fmt::format("  {}\n", printable(remark));
    if (!section.text.empty()) blocks.push_back(printable(section.text) + "\n");
  }
  return join(blocks, "\n");
}

std::string render(const Document& document, Format format) {
  // With no default, so that the compiler names a format that is missing.
  switch (format) {
    case Format::kHtml: return render_html(document);
    case Format::kCsv: return render_csv(document);
    case Format::kMarkdown: return render_markdown(document);
    case Format::kJson: return render_json(document);
    case Format::kJunit: return render_junit(document);
    case Format::kOpenMetrics: return render_open_metrics(document);
    case Format::kText: break;
  }
  return render_text(document);
}

}  // namespace gradmark
