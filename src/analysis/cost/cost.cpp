#include "analysis/cost/cost.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text/units.h"
#include "machine/cpu.h"
#include "machine/data_sheets.h"
#include "options/money.h"

namespace gradmark {
namespace {

struct BilledGpus {
  double count = 0;
  std::string text;
};

bool is_slice(const Gpu& gpu) {
  return gpu.is_mig_instance() || gpu.mig_profile || gpu.mig_enabled || gpu.name.find(" MIG ") != std::string::npos;
}

BilledGpus billed_gpus(const Result& result) {
  std::vector<Gpu> gpus;
  for (const RankFacts& rank : result.ranks) {
    if (rank.gpu) gpus.push_back(*rank.gpu);
  }
  // Where the ranks are not listed, one GPU stands for those of all.
  int64_t each = 1;
  if (gpus.empty() && (result.machine.gpu || result.settings.device.kind == DeviceSpec::Kind::kCuda)) {
    if (!result.settings.ranks && result.origin == Origin::kImported)
      throw Error("the log does not say how many GPUs ran", "give the machine's price, without /gpu");
    gpus.push_back(result.machine.gpu.value_or(Gpu()));
    each = result.settings.ranks.value_or(1);
  }

  BilledGpus billed{.text = format_count(each * std::ssize(gpus), "GPU")};
  int64_t used = 0;
  for (const Gpu& gpu : gpus) {
    if (!is_slice(gpu)) {
      billed.count += static_cast<double>(each);
      continue;
    }
    const auto sheet = find_data_sheet(gpu.name);
    if (!sheet || !gpu.multiprocessors) {
      throw Error(fmt::format("the share that {} has of its board is not known", gpu.name),
                  "give the slice's own price, without /gpu");
    }
    billed.count += static_cast<double>(each * *gpu.multiprocessors) / sheet->multiprocessors;
    used += each * *gpu.multiprocessors;
    billed.text =
        fmt::format("{:.3g} GPU ({} SMs in slices, {} to a board)", billed.count, used, sheet->multiprocessors);
  }
  return billed;
}

// A core for each thread that computes or decodes, but no more than the ranks could run on.
int64_t billed_cores(const Result& result) {
  const Case& settings = result.settings;
  if (!settings.threads) throw Error("the result does not say how many cores it used", "give a price without /core");
  const int64_t threads = (settings.computes() ? *settings.threads : 0) + settings.input.decode_threads.value_or(0);
  const auto own = parse_cores(result.machine.affinity);
  const int64_t each = std::clamp<int64_t>(threads, 1, own && !own->empty() ? std::ssize(*own) : INT32_MAX);
  std::map<std::string, std::pair<int64_t, std::set<int>>> hosts;
  for (const RankFacts& rank : result.ranks) {
    auto& [wanted, allowed] = hosts[rank.host];
    wanted += each;
    if (const DeviceSpec device(rank.device); device.kind == DeviceSpec::Kind::kCpu)
      allowed.insert(device.indices.begin(), device.indices.end());
  }
  int64_t total = hosts.empty() ? each * settings.ranks.value_or(1) : 0;
  for (const auto& [host, use] : hosts) {
    total += std::min<int64_t>(use.first,
                               use.second.empty() ? result.machine.cores.value_or(INT32_MAX) : std::ssize(use.second));
  }
  return total;
}

}  // namespace

int machines_of(const Result& result) {
  std::set<std::string_view> hosts;
  for (const RankFacts& rank : result.ranks) hosts.insert(rank.host);
  return std::max(1, static_cast<int>(hosts.size()));
}

Cost cost_at(const HourlyPrice& price, const Result& result) {
  if (result.settings.endpoint.url && (price.gpu || price.core))
    throw Error("the GPUs and cores behind an endpoint are not known", "give the whole server's price");
  double per_hour = 0;
  std::vector<std::string> terms;
  const auto add = [&](double count, const std::string& what, double each) {
    if (count <= 0) return;
    per_hour += count * each;
    terms.push_back(price.gpu || price.core ? fmt::format("{} at {}", what, format_money(each, price.currency)) : what);
  };
  if (price.machine) {
    const bool assumed = result.ranks.empty() && result.settings.ranks > 1;
    const std::string what = format_count(machines_of(result), result.settings.endpoint.url ? "server" : "machine");
    add(machines_of(result), what + (assumed ? " (assumed)" : ""), *price.machine);
  }
  if (price.gpu) {
    const BilledGpus gpus = billed_gpus(result);
    add(gpus.count, gpus.text, *price.gpu);
  }
  if (price.core) {
    const int64_t cores = billed_cores(result);
    add(static_cast<double>(cores), format_count(cores, "core"), *price.core);
  }
  if (terms.empty()) throw Error("the price is for GPUs, and the case used none", "add a price with /core");
  Cost cost{per_hour, join(terms, " + ")};
  if (result.throughput) cost.per_million_samples = per_hour / 3600 / result.throughput->value * 1e6;
  return cost;
}

void conclude_cost(Result& result) {
  if (!result.settings.system.price) return;
  try {
    result.cost = cost_at(parse_hourly_price(*result.settings.system.price), result);
  } catch (const Error& error) {
    result.warnings.push_back(reason_from(error).prefixed("there is no cost: "));
  }
}

}  // namespace gradmark
