#include <mutex>

#include "base/error.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "device/gpu.h"
#include "device/kernels.h"
#include "gpu/host/kernels.h"
#include "gpu/stand_in_device.h"
#include "machine/data_sheets.h"
#include "machine/gpu_monitor.h"
#include "support/device.h"

// In place of CUDA: the GPUs that NVML lists, chosen and ordered by CUDA_VISIBLE_DEVICES, are each the stand-in device.
//   STAND_IN_MEMORY  the bytes that it has (default: the GPU's)
//   STAND_IN_FAULTS  words such as GPU-20000000=flips:aten::mm, each a UUID and a stand_in::Fault
namespace gradmark {
namespace {

std::vector<Gpu> visible_gpus() {
  const std::vector<Gpu> all = list_gpus().gpus;
  const auto visible = visible_devices();
  if (!visible) return usable_gpus(all, std::nullopt);
  std::vector<Gpu> gpus;
  for (const std::string& selector : split(*visible, ','))
    std::ranges::copy(usable_gpus(all, selector), std::back_inserter(gpus));
  return gpus;
}

}  // namespace

Device linked_device() { return stand_in::kDevice; }

bool built_with_cuda() { return true; }

int count_gpus() {
  constexpr int kRuntime = 12090;
  const int driver = list_gpus().cuda_version.value_or(0);
  if (visible_gpus().empty() || driver < 12000)
    throw Unsupported(explain_no_gpu(driver, kRuntime, "no CUDA-capable device is detected"));
  return static_cast<int>(visible_gpus().size());
}

OpenGpu open_gpu(int index) {
  const Gpu gpu = visible_gpus().at(index);
  stand_in::counts().capacity = parse_number<int64_t>(environment_variable("STAND_IN_MEMORY").value_or(""))
                                    .value_or(gpu.memory_bytes.value_or(0));
  for (const std::string& word : split_words(environment_variable("STAND_IN_FAULTS").value_or(""))) {
    if (!word.starts_with(gpu.uuid + "=")) continue;
    const std::string fault = word.substr(gpu.uuid.size() + 1);
    stand_in::faults().push_back({fault.substr(0, fault.find(':')), fault.substr(fault.find(':') + 1)});
  }
  // With the board's UUID for a MIG instance, which is the harder of the two ways that CUDA has.
  return {
      {.kind = stand_in::kDevice.kind, .capability = gpu.capability.value_or(0)},
      {.name = gpu.name,
       .uuid = gpu.board_uuid,
       .board_uuid = gpu.board_uuid,
       .capability = gpu.capability,
       .multiprocessors = gpu.multiprocessors.value_or(find_data_sheet(gpu.name).value_or(DataSheet{}).multiprocessors),
       .memory_bytes = gpu.memory_bytes}};
}

int64_t total_gpu_memory() { return stand_in::counts().capacity; }
int64_t free_gpu_memory() { return stand_in::counts().capacity - stand_in::counts().held; }
int64_t peak_gpu_memory() { return stand_in::counts().peak; }
void release_gpu_memory() { stand_in::counts().peak = stand_in::counts().held; }

void* current_gpu_stream() { return nullptr; }

// Few enough for a small tensor to fill every block, and go round again.
KernelTarget kernel_target() { return {"stand-in", 1}; }

std::vector<Kernel> load_kernels(const std::vector<KernelSource>& sources) {
  std::vector<Kernel> kernels;
  kernels.reserve(sources.size());
  const std::string broken = environment_variable("STAND_IN_BROKEN").value_or("");
  for (const KernelSource& source : sources) {
    const KernelSpec& spec = source.spec;
    const host::Faults faults{.skips_last_block = broken == spec.name,
                              .ignores_barriers = broken == spec.name + "/barriers"};
    kernels.emplace_back([spec, faults](int blocks, std::span<void*> addresses) {
      // The host has one set of thread indices and shared memory.
      static std::mutex one_at_a_time;
      const std::scoped_lock lock(one_at_a_time);
      ++stand_in::counts().launches[spec.name];
      host::run_kernel(spec, blocks, addresses, faults, stand_in::queue_operation());
    });
  }
  return kernels;
}

// A real capture fails if the work waits for the device.
std::function<void()> capture_gpu_work(const std::function<void()>& work) {
  return [work] {
    stand_in::Counts& counts = stand_in::counts();
    const int64_t before = counts.synchronizations;
    work();
    if (counts.synchronizations != before) throw Error("the captured work waits for the device");
    ++counts.replays;
  };
}

std::map<std::string, std::string> gpu_libraries() { return {{"cuda", "a stand-in"}}; }

}  // namespace gradmark
