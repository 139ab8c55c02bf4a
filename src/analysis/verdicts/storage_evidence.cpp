#include "analysis/verdicts/storage_evidence.h"

#include <fmt/format.h>

#include "base/text/units.h"

namespace gradmark {
namespace {

// What a rank's readers may hold when the clock starts, unless the run starts empty.
constexpr double kReadAheadBytes = 8e6;

double bytes_to_fetch(const Storage& storage) {
  return static_cast<double>(storage.distinct_bytes_read.value_or(storage.bytes_read.value_or(0)));
}

}  // namespace

bool read_from_cache(const Result& result) {
  const Storage& storage = result.storage;
  if (!storage.bytes_from_device) return storage.cache == Cache::kWarm;
  return static_cast<double>(*storage.bytes_from_device) < kLeastFetchedShare * bytes_to_fetch(storage);
}

std::optional<std::string> why_storage_untested(const Result& result) {
  const Storage& storage = result.storage;
  const auto read = static_cast<double>(storage.bytes_read.value_or(0));
  if (read <= 0) return "nothing was read while the clock ran";
  if (read_from_cache(result)) {
    const double cached = 1 - static_cast<double>(storage.bytes_from_device.value_or(0)) / bytes_to_fetch(storage);
    return fmt::format(
        "{}the reads {}", cached < 0.99 ? format_percent(cached) + " of " : "",
        storage.requests ? "had been fetched ahead, before the clock started" : "came from the page cache");
  }
  if (!storage.bytes_from_device && !result.settings.input.direct_io) {
    return fmt::format("{} does not count what it fetched, and the reads may have come from the page cache",
                       storage.file_system.value_or("this file system"));
  }
  const bool started_empty = storage.cache == Cache::kCold || result.settings.length.epochs;
  if (!started_empty && read < kReadAheadBytes * result.settings.ranks.value_or(1))
    return fmt::format("only {} was read while the clock ran, which is less than is read ahead", format_bytes(read));
  return std::nullopt;
}

std::optional<bool> emulation_passes(const Result& result) {
  const std::optional<double>& used = result.emulation.accelerator_utilization;
  if (!used) return std::nullopt;
  if (!why_storage_untested(result)) return *used >= kPassingUtilization;
  // A cache that may have helped does not excuse a miss.
  const bool missed = *used < kPassingUtilization && result.storage.bytes_read > 0 && !read_from_cache(result);
  return missed ? std::optional(false) : std::nullopt;
}

}  // namespace gradmark
