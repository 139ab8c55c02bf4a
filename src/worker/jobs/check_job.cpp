#include <fmt/format.h>

#include "base/text/units.h"
#include "device/gpu.h"
#include "engines/peaks.h"
#include "engines/soundness.h"
#include "worker/jobs/arithmetic_checks.h"
#include "worker/jobs/job.h"
#include "worker/jobs/link_timing.h"

namespace gradmark {
namespace {

constexpr double kTestedShareOfMemory = 0.9;
constexpr double kSecondsForAPeak = 1;

// One stage of an acceptance test: for a node, for one device, or for the links between several.
class CheckJob final : public Job {
 public:
  CheckJob(const ResolvedCase& resolved, RankResources& rank)
      : resolved_(&resolved),
        rank_(&rank),
        stage_(resolved.settings.check.value_or(CheckStage::kInventory)),
        seconds_(resolved.settings.length.duration.value_or(1)),
        measured_(resolved.no_measurements()) {}

  Measurements run() override {
    switch (stage_) {
      case CheckStage::kInventory: examine_node(); break;
      case CheckStage::kHealth: check_reference_engine(); break;
      case CheckStage::kPeaks: measure_peaks(); break;
      case CheckStage::kMemory: check_memory(); break;
      case CheckStage::kLinks: check_links(*resolved_, *rank_, measured_); break;
      case CheckStage::kCorruption:
        add_repetitions(kRepeatedProducts, repeat_products);
        add_repetitions(kRepeatedTraining, repeat_training);
    }
    return measured_;
  }

 private:
  void add(CheckOutcome outcome) {
    outcome.stage = stage_;
    outcome.host = resolved_->machine.host;
    outcome.device = resolved_->device_id();
    if (outcome.passed == true) outcome.remedy.clear();
    measured_.checks.push_back(std::move(outcome));
  }

  ShareDone progress_in(const std::string& phase) const {
    return [this, phase](double share) { rank_->channel.progress(phase, std::min(share, 1.0)); };
  }

  void examine_node() {
    GpuListing listing = list_gpus();
    const HostInventory& own = measured_.inventory.emplace_back(inventory_from(resolved_->machine.host, listing));
    // Other jobs' GPUs are not ours to judge.
    std::erase_if(listing.gpus, [&](const Gpu& gpu) {
      return !gpu.uuid.empty() && std::ranges::count(own.gpus, gpu.board_uuid, &Gpu::uuid) == 0;
    });
    measured_.checks = doctor_outcomes(own.host, find_problems(resolved_->machine, listing));
  }

  // A fault of one of our own engines must not refuse somebody's hardware.
  void check_reference_engine() {
    rank_->channel.progress("checking the arithmetic");
    const EngineInfo& engine = engine_info(kReferenceEngine, resolved_->engine_settings.device);
    const std::vector<CheckOutcome> checks = check_arithmetic(engine, resolved_->engine_settings);
    const auto wrong = std::ranges::find(checks, std::optional(false), &CheckOutcome::passed);
    add({.what = kSelftest,
         .passed = wrong == checks.end(),
         .detail = wrong == checks.end() ? "a convolution and a small network come out right in each precision"
                                         : fmt::format("in {}, {}", wrong->what, wrong->detail),
         .remedy = "run `gradmark selftest` there; if only this device is wrong, have it replaced"});
  }

  void measure_peaks() {
    const auto& gpu = resolved_->machine.gpu;
    const auto probe = peaks_of(resolved_->engine_settings);
    const auto add_peak = [&](const char* figure, double value, const char* unit, std::string detail) {
      // An idle link may have narrowed itself to save power.
      const auto monitor = gpu ? monitor_gpu(gpu->uuid) : nullptr;
      const std::optional<int> width = monitor ? monitor->health().pcie_width : std::nullopt;
      add({.what = figure,
           .detail = std::move(detail),
           .value = value,
           .unit = unit,
           .floor = gpu ? built_in_floor({figure, *gpu, width}) : std::nullopt});
    };
    rank_->channel.progress("timing the peaks");
    DType type = DType::kFp32;
    if (gpu) type = gpu->capability >= kAmpere ? DType::kBf16 : DType::kFp16;
    const std::optional<double> products = probe->operations_per_second(type, kSecondsForAPeak);
    if (!products) throw DoesNotFit("the GPU has too little free memory for any test", "stop what else uses it");
    add_peak(kProducts, *products, "FLOP/s", "matrix products in " + name_of(type));
    add_peak(kMemoryBandwidth, probe->memory_bytes_per_second(kSecondsForAPeak), "B/s", "read and written");
    if (!gpu) return add({.what = kHostCopies, .applies = false, .detail = "it is for GPUs"});

    // GPUs share PCIe switches and the host's memory, so each waits for those before it.
    const Placement& place = resolved_->placement;
    for (int before = 1; before <= place.host.index; ++before)
      rank_->channel.get(kCaseOver + std::to_string(place.worker_index() - before));
    add_peak(kHostCopies, probe->upload_bytes_per_second(kSecondsForAPeak).value_or(0), "B/s",
             "from pinned host memory, one GPU at a time");
  }

  void check_memory() {
    if (!resolved_->on_gpu()) return add({.what = kMemoryPattern, .applies = false, .detail = "it is for GPUs"});
    const auto total = static_cast<double>(total_gpu_memory());
    const auto wanted = static_cast<int64_t>(kTestedShareOfMemory * total);
    const MemoryTest test =
        test_memory(resolved_->engine_settings.device, wanted, seconds_, progress_in("testing the memory"));
    const auto tested = static_cast<double>(test.bytes);
    const std::string extent = fmt::format("{} passes over {} ({} of the memory)", format_count(test.passes),
                                           format_bytes(tested), format_percent(tested / total));
    if (test.wrong_words > 0) {
      add({.what = kMemoryPattern,
           .passed = false,
           .detail = fmt::format("{} read back wrong in {}", format_count(test.wrong_words, "word"), extent),
           .remedy = "have the GPU replaced; `nvidia-smi -q -d ECC,ROW_REMAPPER` adds evidence for the vendor"});
    } else if (test.bytes < wanted) {
      add({.what = kMemoryPattern,
           .detail = "too little memory was free, and there were only " + extent,
           .remedy = "stop what else uses the GPU"});
    } else {
      add({.what = kMemoryPattern, .passed = true, .detail = "every word read back right in " + extent});
    }
  }

  void add_repetitions(const char* what, decltype(repeat_products)* repeat) {
    const Repetitions done =
        repeat(resolved_->engine_settings, seconds_ / 2, progress_in(std::string("checking ") + what));
    const Machine& machine = resolved_->machine;
    // Libraries choose their algorithms by these.
    std::string kind =
        machine.gpu ? fmt::format("{}, {} SMs", machine.gpu->name, machine.gpu->multiprocessors.value_or(0))
                    : fmt::format("{}, {} threads", machine.cpu.value_or(""), resolved_->engine_settings.threads);
    for (const auto& [name, version] : resolved_->software) kind += fmt::format(", {} {}", name, version);
    add({.what = what,
         .passed = done.differing == 0,
         .detail = done.differing == 0
                       ? fmt::format("{} {} were bitwise identical", format_count(done.count), done.work)
                       : fmt::format("{} of {} {} differed bitwise from the first", format_count(done.differing),
                                     format_count(done.count), done.work),
         .remedy = "do not train on this device, and have it replaced",
         .digest = fmt::format("{:016x}", done.digest),
         .kind = kind});
  }

  const ResolvedCase* resolved_;
  RankResources* rank_;
  CheckStage stage_;
  double seconds_;
  Measurements measured_;
};

}  // namespace

std::unique_ptr<Job> check_job(const ResolvedCase& resolved, RankResources& rank) {
  return std::make_unique<CheckJob>(resolved, rank);
}

}  // namespace gradmark
