#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/contains.h"
#include "report/document/formats.h"
#include "report/document/table.h"

namespace gradmark {

std::map<std::string_view, std::string_view> embedded_page();

namespace {

// The rest of a table waits as text, which the page parses only when it is asked for.
constexpr size_t kRowsShown = 100;

// Nothing in it can end the <script> that holds it.
std::string script_data(const Json& json) {
  std::string safe;
  for (const char c : to_text(json, -1)) {
    if (c == '<') {
      safe += "\\u003c";
    } else {
      safe += c;
    }
  }
  return safe;
}

// Our sentences put commands in backticks. Those in a user's own text stay as they are.
std::string html_sentence(std::string_view text) {
  constexpr std::array kCommands{"gradmark", "nvidia-smi", "auto",    "doctor",  "selftest",
                                 "lspci",    "ibstat",     "ethtool", "dcgmi",   "ulimit",
                                 "mpirun",   "cpupower",   "floors:", "utility", "env"};
  std::string html = markup_text(text);
  for (size_t open = html.find('`'); open != std::string::npos; open = html.find('`', open + 1)) {
    const size_t close = html.find('`', open + 1);
    if (close == std::string::npos) break;
    if (contains(kCommands, html.substr(open + 1, html.find_first_of(" `", open + 1) - open - 1)))
      html.replace(close, 1, "</code>").replace(open, 1, "<code>");
  }
  return html;
}

// Takes the settings that all rows share out of a wide table, and returns them.
std::string lift_shared_settings(const DataTable& table, std::vector<size_t>& columns) {
  constexpr size_t kMostColumns = 9;
  std::vector<std::string> shared;
  if (columns.size() <= kMostColumns) return "";
  std::erase_if(columns, [&](size_t column) {
    const std::string& first = table.rows[0][column].text;
    const auto is_alike = [&](const std::vector<Cell>& row) { return row[column].text == first; };
    if (!table.columns[column].is_setting || !std::ranges::all_of(table.rows, is_alike)) return false;
    shared.push_back(table.columns[column].shown() + " " + first);
    return true;
  });
  return shared.empty() ? "" : fmt::format("<p class=note>In every row: {}.</p>", markup_text(join(shared, ", ")));
}

std::string html_cell(const Cell& cell, const Column& column) {
  if (cell.number) return fmt::format(R"(<td data-n="{:.6g}">{})", *cell.number, markup_text(cell.text));
  if (column.key == "verdict") return fmt::format(R"(<td data-verdict="{0}">{0})", markup_text(cell.text));
  if (column.key == "command")
    return fmt::format(R"(<td class="long command"><code>{}</code>)", markup_text(cell.text));
  return (cell.text.size() > 32 ? "<td class=long>" : "<td>") + html_sentence(cell.text);
}

std::string html_table(const DataTable& table) {
  std::vector<size_t> columns = table.filled_columns();
  const std::string shared = lift_shared_settings(table, columns);
  std::string html =
      fmt::format(R"(<div class="table{}" data-name="{}"><h3>{}</h3><div class=scroll><table><thead><tr>)",
                  table.is_for_screens ? " unprinted" : "", table.name, html_sentence(table.title));
  for (const size_t column : columns) {
    html += fmt::format("<th{}><button>{}</button>", table.is_numeric(column) ? " class=number" : "",
                        markup_text(table.columns[column].shown()));
  }
  html += "<tbody>\n";
  for (size_t i = 0; i < table.rows.size(); ++i) {
    if (i == kRowsShown) html += fmt::format(R"(</table><script type="text/html" data-rows="{}">)", table.rows.size());
    html += "<tr>";
    for (const size_t column : columns) html += html_cell(table.rows[i][column], table.columns[column]);
    html += "</tr>\n";
  }
  html += table.rows.size() > kRowsShown ? "</script></div>" : "</table></div>";
  if (!table.note.empty()) html += fmt::format("<p class=note>{}</p>", html_sentence(table.note));
  return html + shared + "</div>\n";
}

std::string html_chart(const Chart& chart) {
  std::string html = fmt::format(
      R"(<figure data-kind="{}"><script type="application/json">{}</script><div class=plot></div>)", chart.kind,
      script_data(
          {{"title", chart.title}, {"subtitle", chart.subtitle}, {"options", chart.options}, {"data", chart.data}}));
  html += "<figcaption><button class=save>Save as SVG</button>";
  std::vector<std::string> commands;
  for (const std::string& command : chart.commands) {
    if (!command.empty() && !contains(commands, markup_text(command))) commands.push_back(markup_text(command));
  }
  if (!commands.empty())
    html += fmt::format("<details><summary>Commands</summary><pre>{}</pre></details>", join(commands, "\n"));
  return html + "</figcaption></figure>\n";
}

bool is_in_body(const Section& section) {
  return !section.verdict && ((!section.charts.empty() && !section.charts_are_on_request) ||
                              !std::ranges::all_of(section.tables, &DataTable::is_on_request));
}

std::string html_content(const Section& section) {
  std::string html = fmt::format("<p>{}</p>\n", html_sentence(section.text));
  for (const Chart& chart : section.charts) html += html_chart(chart);
  for (const DataTable& table : section.tables) html += table.is_on_request ? "" : html_table(table);
  return html;
}

std::string html_cover(const Section& section, const Finding& verdict) {
  std::string html =
      fmt::format("<section id=certificate><p class=verdict data-kind=\"{}\">{}</p>{}<div class=signatures>",
                  markup_text(verdict.kind), markup_text(verdict.text), html_content(section));
  for (const std::string& line : section.lines_to_sign) html += fmt::format("<span>{}</span>", markup_text(line));
  return html + "</div></section>\n";
}

std::string html_body(const Document& document) {
  std::string html = fmt::format("<header><h1>{}</h1>", markup_text(document.title));
  if (!document.author.empty()) html += fmt::format("<p class=author>{}</p>", markup_text(document.author));
  html += fmt::format("<p>{}</p><nav>", markup_text(document.subtitle));
  for (size_t i = 0; i < document.sections.size(); ++i) {
    if (is_in_body(document.sections[i]))
      html += fmt::format("<a href=\"#s{}\">{}</a> ", i, markup_text(document.sections[i].title));
  }
  html += "</nav></header>\n";
  for (const std::string& note : document.notes) html += fmt::format("<p class=own>{}</p>\n", markup_text(note));
  for (const Section& section : document.sections) html += section.verdict ? html_cover(section, *section.verdict) : "";
  // The first finding is the answer, unless a certificate has given that.
  const bool has_cover =
      std::ranges::any_of(document.sections, [](const Section& one) { return one.verdict.has_value(); });
  html += fmt::format("<section id=findings{}><h2>Findings</h2><ul>\n", has_cover ? "" : " class=leads");
  for (const Finding& finding : document.findings)
    html += fmt::format("<li data-kind=\"{0}\"><b>{0}</b> <span>{1}</span></li>\n", markup_text(finding.kind),
                        html_sentence(finding.text));
  html += "</ul></section>\n";
  for (size_t i = 0; i < document.sections.size(); ++i) {
    const Section& section = document.sections[i];
    if (is_in_body(section))
      html += fmt::format("<section id=s{}><h2>{}</h2>{}</section>\n", i, markup_text(section.title),
                          html_content(section));
  }
  return html;
}

}  // namespace

std::string markup_text(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    switch (c) {
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '&': safe += "&amp;"; break;
      case '"': safe += "&quot;"; break;
      default: safe += c;
    }
  }
  return safe;
}

std::string render_html(const Document& document) {
  std::map<std::string_view, std::string_view> parts = embedded_page();
  const std::string title = markup_text(document.title);
  const std::string body = html_body(document);
  parts.insert({{"title", title}, {"body", body}});
  // Each {{name}} of the page is one of the parts. What is put in is not looked at again.
  std::string html;
  std::string_view rest = parts.at("page.html");
  for (size_t open = rest.find("{{"); open != std::string::npos; open = rest.find("{{")) {
    const size_t close = rest.find("}}", open);
    const std::string_view part = parts.at(rest.substr(open + 2, close - open - 2));
    html.append(rest.substr(0, open)).append(part.substr(0, part.find("\n//# sourceMappingURL=")));
    rest.remove_prefix(close + 2);
  }
  return html.append(rest);
}

}  // namespace gradmark
