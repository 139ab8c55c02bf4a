#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "base/text/text.h"
#include "report/document/formats.h"
#include "report/document/table.h"

namespace gradmark {
namespace {

// The format takes only UTF-8, and printable() leaves no line break to escape.
std::string escaped_for_metrics(const std::string& text) {
  return replace_all(replace_all(valid_utf8(printable(text)), "\\", "\\\\"), "\"", "\\\"");
}

}  // namespace

std::string render_open_metrics(const Document& document) {
  // A family's samples must stand together, and no two may have the same labels.
  std::map<std::string, std::string> families;
  std::set<std::string> seen;
  for (const Gauge& gauge : document.gauges) {
    std::vector<std::string> labels;
    labels.reserve(gauge.labels.size());
    for (const auto& [key, value] : gauge.labels)
      labels.push_back(fmt::format("{}=\"{}\"", key, escaped_for_metrics(value)));
    const std::string series = fmt::format("gradmark_{}{{{}}}", gauge.name, join(labels, ","));
    if (!std::isfinite(gauge.value) || !seen.insert(series).second) continue;
    std::string& family = families[gauge.name];
    if (family.empty())
      family = fmt::format("# TYPE gradmark_{0} gauge\n# HELP gradmark_{0} {1}\n", gauge.name, gauge.help);
    family += fmt::format("{} {}\n", series, gauge.value);
  }
  std::string text;
  for (const auto& [name, family] : families) text += family;
  return text + "# EOF\n";
}

}  // namespace gradmark
