#include "report/sections/certificate.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/acceptance/inventory.h"
#include "base/text/units.h"
#include "report/tables/cells.h"
#include "report/tables/verdicts.h"

namespace gradmark {
namespace {

// More would not leave room for the signatures.
constexpr size_t kMostGpusOnFirstPage = 8;

std::vector<Cell> kind_cells(const HostInventory& host, const Gpu& gpu) {
  const auto& bytes = gpu.memory_bytes;
  return {gpu.name, bytes ? Cell(fmt::format("{:.1f} GiB", static_cast<double>(*bytes) / 0x1p30), *bytes) : Cell(),
          host.driver.value_or(""), gpu.vbios.value_or(""), quantity_cell(gpu.power_limit_watts, Unit::kWatts)};
}

DataTable with_kind_columns(DataTable table) {
  table.columns.insert(
      table.columns.end(),
      {{"model"}, {"memory_bytes", "memory"}, {"driver"}, {"vbios", "VBIOS"}, {"power_limit_watts", "power limit"}});
  return table;
}

DataTable each_gpu_table(const std::vector<HostInventory>& hosts) {
  DataTable table = with_kind_columns(
      {"inventory",
       "Each GPU",
       {{"host"}, {"gpu", "GPU"}, {"serial", "serial number"}, {"pci_address", "PCI address"}, {"uuid", "UUID"}}});
  for (const HostInventory& host : hosts) {
    for (const Gpu& gpu : host.gpus) {
      table.rows.push_back(
          {host.host, count_cell(gpu.index), gpu.serial.value_or(""), gpu.pci_address.value_or(""), gpu.uuid});
      std::ranges::move(kind_cells(host, gpu), std::back_inserter(table.rows.back()));
    }
  }
  return table;
}

DataTable each_kind_table(const std::vector<HostInventory>& hosts) {
  DataTable table = with_kind_columns({"inventory-summary", "Inventory", {{"gpus", "GPUs"}, {"nodes"}}});
  struct Kind {
    std::vector<Cell> cells;
    int64_t gpus = 0;
    std::set<std::string> hosts;
  };
  std::map<std::string, Kind> kinds;
  for (const HostInventory& host : hosts) {
    for (const Gpu& gpu : host.gpus) {
      const std::vector<Cell> cells = kind_cells(host, gpu);
      std::string key;
      for (const Cell& cell : cells) key += cell.text + "\n";
      Kind& kind = kinds.try_emplace(key, Kind{cells}).first->second;
      ++kind.gpus;
      kind.hosts.insert(host.host);
    }
  }
  for (const auto& [key, kind] : kinds) {
    table.rows.push_back({count_cell(kind.gpus), count_cell(std::ssize(kind.hosts))});
    std::ranges::copy(kind.cells, std::back_inserter(table.rows.back()));
  }
  table.note = "The next section has each GPU with its serial number.";
  return table;
}

DataTable with_short_uuids(DataTable gpus) {
  const auto column = std::ranges::find(gpus.columns, "uuid", &Column::key) - gpus.columns.begin();
  for (std::vector<Cell>& row : gpus.rows) row[column].text = row[column].text.substr(0, 12);
  gpus.name = "inventory-summary";
  gpus.title = "Inventory";
  return gpus;
}

// Each source of a floor stands once, under the table.
DataTable checks_with_footnotes(const Acceptance& test) {
  DataTable table = checks_table(test);
  table.name = "certificate";
  table.title = "Checks";
  table.columns.back().heading = "source";
  std::map<std::string, size_t> numbers;
  for (std::vector<Cell>& row : table.rows) {
    std::string& source = row.back().text;
    if (source.empty()) continue;
    const auto [entry, is_new] = numbers.try_emplace(source, numbers.size() + 1);
    if (is_new)
      table.note +=
          fmt::format("{} ({}) {}.", table.note.empty() ? "Sources of the floors:" : "", entry->second, source);
    source = fmt::format("({})", entry->second);
  }
  return table;
}

std::string subject_of(const Acceptance& test) {
  const Result& first = *test.results[0];
  const SuitePlace suite = first.suite.value_or(SuitePlace());
  std::string subject = first.settings.system.label.value_or(first.machine.host);
  if (test.hosts.size() > 1) subject += fmt::format(" and {}", format_count(std::ssize(test.hosts) - 1, "other node"));
  if (test.hosts.size() == 1) subject += ", with " + gpus_text(test.hosts[0]);
  std::string day = test.started.substr(0, 16);
  std::ranges::replace(day, 'T', ' ');
  return fmt::format("The suite {} ran on {}, from {} UTC.{}", suite.name, subject, day,
                     suite.expect ? fmt::format(" The order was {}.", *suite.expect) : "");
}

}  // namespace

void add_certificate(Document& document, const Acceptance& test) {
  const char* unless_refused = test.unjudged() > 0 ? "incomplete" : "accepted";
  DataTable gpus = each_gpu_table(test.hosts);
  const bool fits = gpus.rows.size() <= kMostGpusOnFirstPage;
  Section cover{.title = "Certificate",
                .text = subject_of(test),
                .tables = {checks_with_footnotes(test), remedies_table(test),
                           fits ? with_short_uuids(gpus) : each_kind_table(test.hosts)},
                .verdict = Finding{test.is_refused() ? "not accepted" : unless_refused, verdict_text(test)},
                .lines_to_sign = {"Tested by", "Signature", "Date", "Received by", "Signature", "Date"}};
  for (DataTable& table : cover.tables) table.is_in_terminal = true;
  document.add(std::move(cover));
  gpus.is_on_request = fits;
  gpus.is_in_terminal = true;
  document.add({.title = "Inventory", .tables = {std::move(gpus)}});
}

}  // namespace gradmark
