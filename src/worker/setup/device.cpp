#include "worker/setup/device.h"

#include <fmt/format.h>

#include <numeric>

#include "base/error.h"
#include "base/text/units.h"
#include "device/gpu.h"
#include "machine/cgroup.h"
#include "machine/device_spec.h"
#include "machine/gpu_monitor.h"
#include "machine/memlock.h"
#include "machine/topology/core_shares.h"

namespace gradmark {
namespace {

// Binds the process, and returns how many cores a rank may count on. That is the same for every rank, even where the
// cores do not divide evenly: in lockstep the slowest sets the pace.
size_t bind_to_share(const Cores& cores, const GroupIndex& ranks) {
  // With more shares than cores, hwloc would put the first ranks on the same one.
  const int shares = std::min(ranks.count, static_cast<int>(cores.size()));
  if (shares > 1) bind_to(share_of(cores, ranks.index % shares, shares));
  return cores.size() / ranks.count;
}

// The same beside its GPU. Decoding needs all the cores that there are, so it also takes those that would stand idle.
size_t bind_near_gpu(const NearCores& near, const GroupIndex& ranks, bool decodes) {
  Cores own = share_of(near.cores, near.among.index, near.among.count);
  const size_t extra = decodes ? near.spare.size() / ranks.count : 0;
  if (extra > 0) std::ranges::copy(share_of(near.spare, ranks.index, ranks.count), std::back_inserter(own));
  std::ranges::sort(own);
  bind_to(own);
  return near.fewest + extra;
}

void take_cores(const DeviceSpec& spec, bool on_gpu, ResolvedCase& resolved) {
  Case& settings = resolved.settings;
  if (spec.kind == DeviceSpec::Kind::kCpu && !spec.indices.empty()) {
    bind_to(spec.indices);
  } else if (auto warning = binding_warning()) {
    resolved.remarks.warnings.push_back(std::move(*warning));
  }
  const Cores cores = allowed_cores();
  const size_t each = on_gpu && resolved.placement.near
                          ? bind_near_gpu(*resolved.placement.near, resolved.placement.cores, settings.reads_data())
                          : bind_to_share(cores, resolved.placement.cores);
  resolved.machine.affinity = format_cores(allowed_cores());

  std::optional<double> quota = Cgroup().cpu_quota();
  if (quota) *quota /= resolved.placement.host_shares;
  const int usable = threads_for(each, quota);
  const bool crowded =
      resolved.placement.host.count > std::ssize(cores) && resolved.placement.cores.count > std::ssize(cores);
  if (settings.no_oversubscribe && (crowded || settings.threads > usable)) {
    throw Unsupported(crowded ? fmt::format("there are more ranks than the {}", format_count(std::ssize(cores), "core"))
                              : fmt::format("there are more threads than the {}", format_count(usable, "usable core")));
  }
  if (crowded) {
    resolved.remarks.warnings.push_back(
        {fmt::format("{} ranks share {}, so they slow each other down", resolved.placement.host.count,
                     format_count(std::ssize(cores), "core")),
         "use fewer --ranks for a fair result"});
  }
  if (settings.threads > usable) {
    resolved.remarks.warnings.push_back({fmt::format("{} threads share {}, so the throughput will be low",
                                                     settings.threads.value_or(0), format_count(usable, "usable core")),
                                         "lower --threads"});
  }
  settings.threads = settings.threads.value_or(usable);
}

int pick_gpu(const DeviceSpec& spec, const ResolvedCase& resolved) {
  const int seen = count_gpus();
  const int present = resolved.placement.separate_gpus.value_or(seen);
  std::vector<int> gpus = spec.indices;
  if (gpus.empty()) {
    gpus.resize(present);
    std::iota(gpus.begin(), gpus.end(), 0);
  }
  if (gpus.back() >= present) {
    throw Unsupported(fmt::format("there is no cuda:{}: CUDA finds {}", gpus.back(), format_count(present, "GPU")),
                      "they are numbered from 0, among those in CUDA_VISIBLE_DEVICES");
  }
  if (resolved.placement.gpus.count > std::ssize(gpus)) {
    throw Unsupported(fmt::format("{} ranks need as many GPUs, and this host gives them {}",
                                  resolved.placement.gpus.count, gpus.size()),
                      "lower --ranks");
  }
  return gpus[resolved.placement.gpus.index];
}

void take_gpu(int number, ResolvedCase& resolved) {
  const int index = resolved.placement.separate_gpus ? 0 : number;
  const OpenGpu opened = open_gpu(index);
  const GpuListing listing = list_gpus();
  const std::vector<std::string> selectors = split(visible_devices().value_or(""), ',');
  resolved.software.merge(gpu_libraries());
  if (listing.driver) resolved.software["nvidia_driver"] = *listing.driver;
  resolved.machine.gpu =
      identify_gpu(opened.facts, listing.gpus, index < std::ssize(selectors) ? selectors[index] : "");
  if (resolved.placement.near && !resolved.placement.separate_gpus &&
      resolved.placement.gpu_uuid != resolved.machine.gpu->uuid) {
    resolved.remarks.warnings.push_back(
        {"CUDA numbers these GPUs otherwise than nvidia-smi does, so the ranks' cores may be far from them",
         "set CUDA_DEVICE_ORDER=PCI_BUS_ID"});
  }
  const Case& settings = resolved.settings;
  const bool may_use_rdma = settings.uses_collectives() && settings.ranks > resolved.placement.host.count &&
                            settings.exchange.collectives.value_or(Transport::kNccl) == Transport::kNccl;
  if (auto warning = may_use_rdma ? memlock_warning() : std::nullopt)
    resolved.remarks.warnings.push_back(std::move(*warning));
  resolved.device_name = fmt::format("cuda:{}", number);
  resolved.engine_settings.device = opened.device;
  resolved.engine_settings.device.capability = resolved.machine.gpu->capability.value_or(0);
}

// Where there is a driver, a GPU that cannot be used is an error, and no reason to measure the CPU.
bool wants_gpu(const DeviceSpec& spec) {
  if (spec.kind != DeviceSpec::Kind::kAuto) return spec.kind == DeviceSpec::Kind::kCuda;
  return built_with_cuda() && has_nvidia_driver();
}

}  // namespace

void take_device(ResolvedCase& resolved) {
  Case& settings = resolved.settings;
  const DeviceSpec spec = settings.device;
  const bool on_gpu = (settings.computes() || settings.tests_hardware()) && wants_gpu(spec);
  take_cores(spec, on_gpu, resolved);
  if (!built_with_cuda() && has_nvidia_driver()) {
    resolved.remarks.warnings.push_back(
        {"this machine has an NVIDIA GPU, but this build has no CUDA and uses only the CPU",
         "docs/gpus.md shows how to build for GPUs"});
  }
  resolved.engine_settings = {.mode = settings.mode,
                              .threads = settings.threads.value_or(1),
                              .seed = settings.seed + resolved.placement.rank,
                              .several_batches = resolved.serves()};
  if (on_gpu) {
    if (spec.kind == DeviceSpec::Kind::kAuto) settings.device = "cuda";
    return take_gpu(pick_gpu(spec, resolved), resolved);
  }
  if (spec.kind != DeviceSpec::Kind::kCpu) settings.device = "cpu";
  resolved.device_name = "cpu:" + resolved.machine.affinity;
}

}  // namespace gradmark
