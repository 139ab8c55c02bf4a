#include "machine/memory.h"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>

#include "base/io/pseudo_files.h"
#include "machine/cgroup.h"

namespace gradmark {
namespace {

std::optional<int64_t> kilobytes_in(const char* file, std::string_view key) {
  const auto kilobytes = number_of(read_pseudo_file(file).value_or(""), key);
  return kilobytes ? std::optional(*kilobytes * 1024) : std::nullopt;
}

std::optional<int64_t> address_space_left() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return static_cast<int64_t>(limit.rlim_cur) - kilobytes_in("/proc/self/status", "VmSize").value_or(0);
}

}  // namespace

std::optional<int64_t> total_memory() { return kilobytes_in("/proc/meminfo", "MemTotal"); }

std::optional<int64_t> available_memory() {
  std::optional<int64_t> least = kilobytes_in("/proc/meminfo", "MemAvailable");
  for (const auto& bound : {Cgroup().memory_available(), address_space_left()}) {
    if (bound) least = std::min(least.value_or(*bound), *bound);
  }
  return least;
}

std::optional<int64_t> resident_memory() { return kilobytes_in("/proc/self/status", "VmRSS"); }

std::optional<int64_t> peak_resident_memory() { return kilobytes_in("/proc/self/status", "VmHWM"); }

void reset_peak_resident_memory() {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;
}

}  // namespace gradmark
