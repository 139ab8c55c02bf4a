#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "report/document/document.h"

namespace gradmark {

enum class Format : uint8_t { kText, kHtml, kCsv, kMarkdown, kJson, kJunit, kOpenMetrics };
constexpr auto names_of(Format /*tag*/) {
  return std::array{"text", "html", "csv", "md", "json", "junit", "openmetrics"};
}

// CSV has no findings. Where it has several tables, each follows a blank line and a line with its name.
std::string render(const Document& document, Format format);

// What a run prints: the sections as they are, without findings, charts or the titles of tables.
std::string render_terminal(const Document& document);

// One file that needs nothing else.
std::string render_html(const Document& document);

// The document's tests, as Jenkins, GitLab and GitHub's reporters read them.
std::string render_junit(const Document& document);

// The document's gauges, for Prometheus and whatever else reads OpenMetrics 1.0.
std::string render_open_metrics(const Document& document);

// For HTML and XML alike.
std::string markup_text(std::string_view text);

}  // namespace gradmark
