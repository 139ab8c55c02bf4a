#include <fmt/format.h>

#include <algorithm>

#include "analysis/acceptance/stages.h"
#include "base/text/units.h"
#include "report/sections/certificate.h"

namespace gradmark {
namespace {

constexpr size_t kMostRowsInAMap = 64;
// Of the maps within nodes, and again of those between them.
constexpr size_t kMostMaps = 4;

std::vector<std::string> end_names(const PairMatrix& matrix, const DeviceNames& names) {
  std::map<std::string, int> on_host;
  for (const PairEnd& end : matrix.ends) ++on_host[end.host];
  std::vector<std::string> all;
  std::map<std::string, int> uses;
  for (const PairEnd& end : matrix.ends) {
    std::string name = names.short_name(end.device);
    if (on_host.size() > 1) name = on_host[end.host] == 1 ? end.host : fmt::format("{} {}", end.host, name);
    all.push_back(++uses[name] == 1 ? name : fmt::format("{} ({})", name, uses[name]));
  }
  return all;
}

Chart heat_map(const PairMatrix& matrix, const DeviceNames& names) {
  const std::vector<std::string> ends = end_names(matrix, names);
  const size_t block = (ends.size() + kMostRowsInAMap - 1) / kMostRowsInAMap;
  std::vector<std::string> order;
  for (size_t i = 0; i < ends.size(); i += block) order.push_back(block == 1 ? ends[i] : ends[i] + " …");
  const bool in_gigabytes = std::ranges::max(matrix.bytes_per_second) >= 1e9;
  const double unit = in_gigabytes ? 1e9 : 1e6;
  Chart chart{"heatmap",
              matrix.spans_hosts() ? "Bandwidth between nodes" : "Bandwidth within " + matrix.ends[0].host,
              fmt::format("Each way, while both send {}", format_bytes(static_cast<double>(matrix.bytes))),
              {{"order", order}, {"unit", in_gigabytes ? "GB/s" : "MB/s"}}};
  if (const std::string& device = matrix.ends[0].device;
      matrix.spans_hosts() && ends[0] == matrix.ends[0].host && !device.starts_with("cpu"))
    chart.title += ", from " + names.short_name(device);
  if (block > 1) chart.subtitle += fmt::format("; each cell is the slowest pair between two groups of {}", block);

  // For each cell, its slowest pair.
  std::map<std::pair<size_t, size_t>, std::pair<size_t, size_t>> cells;
  for (size_t b = 1; b < ends.size(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      auto& slowest = cells.try_emplace({a / block, b / block}, a, b).first->second;
      if (matrix.between(a, b) < matrix.between(slowest.first, slowest.second)) slowest = {a, b};
    }
  }
  for (const auto& [cell, pair] : cells) {
    const double rate = matrix.between(pair.first, pair.second);
    Json mark{{"x", order[cell.first]},
              {"y", order[cell.second]},
              {"value", rate / unit},
              {"text", format_figure(rate / unit)},
              {"tip", fmt::format("{} and {}\n{}/s", ends[pair.first], ends[pair.second], format_bytes(rate))}};
    chart.data.push_back(mark);
    std::swap(mark["x"], mark["y"]);
    if (cell.first != cell.second) chart.data.push_back(std::move(mark));
  }
  return chart;
}

}  // namespace

void add_pair_maps(Document& document, const std::vector<Result>& results) {
  std::vector<const Result*> all;
  std::vector<std::pair<double, const PairMatrix*>> matrices;
  for (const Result& result : results) {
    all.push_back(&result);
    for (const PairMatrix& matrix : result.pairs)
      matrices.emplace_back(std::ranges::min(matrix.bytes_per_second), &matrix);
  }
  std::ranges::stable_sort(matrices, {}, [](const auto& entry) { return entry.first; });
  const DeviceNames names(hosts_in(all));
  Section section{"Links", "A dark row is a slow node or device, and a dark cell a slow link."};
  std::map<bool, size_t> drawn;
  for (const auto& [slowest, matrix] : matrices) {
    if (++drawn[matrix->spans_hosts()] <= kMostMaps) section.charts.push_back(heat_map(*matrix, names));
  }
  if (section.charts.size() < matrices.size())
    section.text +=
        fmt::format(" Of {} maps, those with the slowest pairs are drawn.", format_count(std::ssize(matrices)));
  document.add(std::move(section));
}

}  // namespace gradmark
