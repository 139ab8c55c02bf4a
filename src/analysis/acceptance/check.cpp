#include "analysis/acceptance/check.h"

#include <fmt/format.h>

#include "base/text/units.h"

namespace gradmark {

DeviceNames::DeviceNames(const std::vector<HostInventory>& hosts) {
  for (const HostInventory& host : hosts) {
    for (const Gpu& gpu : host.gpus) {
      if (gpu.index) indices_[gpu.uuid] = *gpu.index;
    }
  }
}

std::string DeviceNames::short_name(const std::string& device) const {
  const auto found = indices_.find(device);
  if (found != indices_.end()) return fmt::format("GPU {}", found->second);
  return device.starts_with("GPU-") || device.starts_with("MIG-") ? device.substr(0, 12) : device;
}

std::string DeviceNames::of(const std::string& device) const {
  return indices_.contains(device) ? fmt::format("{} ({})", short_name(device), device.substr(0, 12)) : device;
}

std::string DeviceNames::of(const CheckOutcome& outcome) const {
  if (!outcome.host) return "the job";
  return outcome.device ? of(*outcome.device, *outcome.host) : *outcome.host;
}

std::string first_few(const std::vector<std::string>& texts, std::string_view separator) {
  constexpr ptrdiff_t kShown = 8;
  if (std::ssize(texts) <= kShown) return join(texts, separator);
  return fmt::format("{}{}and {} more", join({texts.begin(), texts.begin() + kShown}, separator), separator,
                     format_count(std::ssize(texts) - kShown));
}

std::string figure_text(double value, const std::string& unit) {
  if (unit == "B/s" || unit == "bus bytes/s") return format_bytes(value) + "/s";
  if (unit != "FLOP/s") return fmt::format("{} {}", format_figure(value), unit);
  return value < 1e12 ? format_figure(value / 1e9) + " GFLOP/s" : format_figure(value / 1e12) + " TFLOP/s";
}

}  // namespace gradmark
