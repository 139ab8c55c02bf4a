#include "machine/cpu.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include "base/contains.h"
#include "base/error.h"
#include "base/io/pseudo_files.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "machine/cgroup.h"

namespace gradmark {
namespace {

constexpr int kMostCores = 8192;
using Mask = std::array<cpu_set_t, kMostCores / CPU_SETSIZE>;

const std::string& first_processor() {
  static const std::string text = [] {
    const std::string all = read_pseudo_file("/proc/cpuinfo").value_or("");
    return all.substr(0, all.find("\n\n"));
  }();
  return text;
}

}  // namespace

std::optional<Cores> parse_cores(std::string_view text) {
  std::set<int> cores;
  for (const std::string& range : split(text, text.find('+') == std::string_view::npos ? ',' : '+')) {
    const std::vector<std::string> ends = split(range, '-');
    const auto first = parse_number<int>(ends.front());
    const auto last = parse_number<int>(ends.back());
    if (ends.size() > 2 || !first || !last || *last < *first || *last >= kMostCores) return std::nullopt;
    for (int core = *first; core <= *last; ++core) cores.insert(core);
  }
  return Cores(cores.begin(), cores.end());
}

std::string format_cores(const Cores& cores) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(cores[first]) : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return join(ranges, "+");
}

Cores allowed_cores() {
  Mask mask{};
  if (::sched_getaffinity(0, sizeof mask, mask.data()) != 0) {
    throw Error("cannot read the CPU affinity mask: " + errno_text(errno));
  }
  Cores cores;
  for (int core = 0; core < kMostCores; ++core) {
    if (CPU_ISSET_S(core, sizeof mask, mask.data())) cores.push_back(core);
  }
  return cores;
}

void bind_to(const Cores& cores) {
  const Cores before = allowed_cores();
  Mask mask{};
  for (const int core : cores) CPU_SET_S(core, sizeof mask, mask.data());
  // The kernel drops cores that are not ours without saying so.
  if (::sched_setaffinity(0, sizeof mask, mask.data()) != 0 || allowed_cores() != cores) {
    throw Unsupported(fmt::format("cannot run on cores {}", format_cores(cores)),
                      fmt::format("choose among cores {}", format_cores(before)));
  }
}

int threads_for(size_t cores, std::optional<double> quota) {
  const auto count = static_cast<double>(cores);
  return std::max(1, static_cast<int>(std::min(count, quota.value_or(count) + 0.01)));
}

int usable_threads() { return threads_for(allowed_cores().size(), Cgroup().cpu_quota()); }

std::optional<std::string> cpu_name() { return value_of(first_processor(), "model name"); }

bool cpu_has_flag(std::string_view flag) {
  return contains(split_words(value_of(first_processor(), "flags").value_or("")), flag);
}

std::optional<Diagnostic> binding_warning() {
  struct Launcher {
    const char* local_size;
    const char* remedy;
  };
  constexpr std::array kLaunchers{
      Launcher{"OMPI_COMM_WORLD_LOCAL_SIZE", "start mpirun with --bind-to none, or --map-by slot:PE=CORES"},
      Launcher{"MPI_LOCALNRANKS", "start mpiexec with -bind-to none"},
      Launcher{"SLURM_STEP_TASKS_PER_NODE", "give srun --cpus-per-task, or --cpu-bind=none"},
      Launcher{"LOCAL_WORLD_SIZE", "start it without taskset or numactl"}};
  const Cgroup cgroup;
  const auto job_cores =
      parse_cores(cgroup.cpuset().value_or(read_pseudo_file("/sys/devices/system/cpu/online").value_or("")));
  for (const Launcher& launcher : kLaunchers) {
    const auto text = environment_variable(launcher.local_size);
    if (!text || !job_cores) continue;
    // Slurm writes "2(x3),1".
    const int processes = std::max(1, parse_number<int>(text->substr(0, text->find_first_of("(,"))).value_or(1));
    const int share = threads_for(job_cores->size(), cgroup.cpu_quota()) / processes;
    const auto bound = std::ssize(allowed_cores());
    if (bound >= share) return std::nullopt;
    return Diagnostic{
        fmt::format("the launcher bound this process to {}, though its share is {}, so the throughput will be low",
                    format_count(bound, "core"), share),
        launcher.remedy};
  }
  return std::nullopt;
}

}  // namespace gradmark
