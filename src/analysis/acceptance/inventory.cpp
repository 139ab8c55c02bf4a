#include "analysis/acceptance/inventory.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "machine/data_sheets.h"
#include "machine/order.h"

namespace gradmark {
namespace {

// ECC takes a sixteenth of GDDR memory, and the driver keeps a little.
constexpr double kLeastShareOfMemory = 0.88;
constexpr double kMostShareOfMemory = 1.05;

std::optional<std::string> wrong_memory(const Gpu& gpu, const Order& order) {
  const std::optional<double> ordered = order.gibibytes();
  const auto sheet = find_data_sheet(gpu.name);
  if (!gpu.memory_bytes || (!ordered && !sheet)) return std::nullopt;
  const double has = static_cast<double>(*gpu.memory_bytes) / 0x1p30;
  // A data sheet has the least that the model is sold with.
  const double wanted = ordered ? *ordered : sheet->gibibytes;
  if (has >= kLeastShareOfMemory * wanted && (!ordered || has <= kMostShareOfMemory * wanted)) return std::nullopt;
  return fmt::format("has {:.1f} GiB of memory, not {:g}", has, wanted);
}

AcceptanceCheck against_order(const std::vector<HostInventory>& hosts, const std::optional<std::string>& expect) {
  AcceptanceCheck check{.what = "as ordered"};
  const std::string found = fmt::format("{} with {}", format_count(std::ssize(hosts), "node"), gpus_text(hosts[0]));
  if (!expect) {
    check.detail = fmt::format("no order was given; the job has {}", found);
    check.remedy = "say what each node should have, as in --expect \"8xH100 SXM\"";
    return check;
  }
  const Order order = parse_order("expect", *expect);
  const DeviceNames names(hosts);
  std::vector<std::string> faults;
  std::vector<std::string> untested;
  if (order.nodes && order.nodes != std::ssize(hosts))
    faults.push_back(fmt::format("the job has {}, not {}", format_count(std::ssize(hosts), "node"), *order.nodes));
  for (const HostInventory& host : hosts) {
    const auto is_right = [&](const Gpu& gpu) { return order.is_model(gpu.name); };
    if (std::ssize(host.gpus) != order.gpus || std::ranges::none_of(host.gpus, is_right))
      faults.push_back(fmt::format("{} has {}, not {}x {}", host.host, gpus_text(host), order.gpus, order.model));
    for (const Gpu& gpu : host.gpus) {
      const std::optional<std::string> fault = is_right(gpu) ? wrong_memory(gpu, order) : "is a " + gpu.name;
      if (fault && std::ranges::any_of(host.gpus, is_right))
        faults.push_back(fmt::format("{} {}", names.of(gpu.uuid, host.host), *fault));
    }
    if (host.tested && host.tested < std::ssize(host.gpus))
      untested.push_back(fmt::format("only {} of the {} GPUs of {} were tested", host.tested.value_or(0),
                                     host.gpus.size(), host.host));
  }
  if (faults.empty() && !untested.empty()) {
    check.detail = first_few(untested);
    check.remedy = "leave out --device";
    return check;
  }
  check.passed = faults.empty();
  check.detail = faults.empty() ? fmt::format("{}, where {} was ordered", found, *expect) : first_few(faults);
  check.remedy =
      "compare `nvidia-smi -L` with the order; for a missing GPU see `lspci` and dmesg, and what the job was allotted";
  return check;
}

// Names those that are not of the commonest value. `owners` has them by their values.
void add_odd_ones(const std::string& what, const std::map<std::string, std::vector<std::string>>& owners,
                  std::vector<std::string>& faults) {
  const auto usual = std::ranges::max_element(owners, {}, [](const auto& entry) { return entry.second.size(); });
  for (const auto& [value, own] : owners) {
    if (value == usual->first) continue;
    const std::string others = usual->second.size() == 1 ? usual->second[0] + " has"
                                                         : format_count(std::ssize(usual->second)) + " others have";
    faults.push_back(fmt::format("{} {} {} {}, where {} {}", first_few(own, ", "), own.size() == 1 ? "has" : "have",
                                 what, value, others, usual->first));
  }
}

AcceptanceCheck against_each_other(const std::vector<HostInventory>& hosts) {
  const DeviceNames names(hosts);
  // By what is compared, and then by its value. Only GPUs of one model are compared.
  std::map<std::pair<std::string, std::string>, std::map<std::string, std::vector<std::string>>> owners;
  int64_t gpus = 0;
  for (const HostInventory& host : hosts) {
    if (host.driver) owners[{"driver", ""}][*host.driver].push_back(host.host);
    for (const Gpu& gpu : host.gpus) {
      ++gpus;
      const auto note = [&](const char* what, const std::string& value) {
        owners[{what, gpu.name}][value].push_back(names.of(gpu.uuid, host.host));
      };
      if (gpu.vbios) note("VBIOS", *gpu.vbios);
      if (gpu.power_limit_watts) note("a power limit of", fmt::format("{:.0f} W", *gpu.power_limit_watts));
      if (gpu.memory_bytes)
        note("a memory of", fmt::format("{:.0f} GiB", static_cast<double>(*gpu.memory_bytes) / 0x1p30));
    }
  }
  if (gpus < 2) return {.what = "alike", .detail = "there are no two GPUs to compare", .applies = false};
  std::vector<std::string> faults;
  std::vector<std::string> compared;
  for (const auto& [kind, values] : owners) {
    add_odd_ones(kind.first, values, faults);
    compared.push_back(fmt::format("{} {}", kind.first, values.begin()->first));
  }
  return {.what = "alike",
          .passed = faults.empty(),
          .detail = faults.empty() ? "all have " + join(compared, ", ") : first_few(faults),
          .remedy = "bring all nodes to one driver and VBIOS, and set one power limit with `nvidia-smi -pl`"};
}

}  // namespace

std::string gpus_text(const HostInventory& host) {
  std::map<std::string, int> counts;
  for (const Gpu& gpu : host.gpus) ++counts[gpu.name];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{}x {}", count, name));
  return parts.empty() ? "no GPU" : join(parts, " and ");
}

std::vector<AcceptanceCheck> judge_inventory(const std::vector<HostInventory>& hosts,
                                             const std::optional<std::string>& expect) {
  if (hosts.empty()) return {};
  return {against_order(hosts, expect), against_each_other(hosts)};
}

}  // namespace gradmark
