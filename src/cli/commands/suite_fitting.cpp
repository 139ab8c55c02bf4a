#include "cli/commands/suite_fitting.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text/units.h"
#include "graph/memory.h"
#include "machine/gpu_monitor.h"
#include "machine/memory.h"
#include "options/model_of.h"
#include "report/tables/summary.h"
#include "report/terminal/console.h"

namespace gradmark {
namespace {

std::vector<Gpu> gpus_for(const Case& settings) {
  static const std::vector<Gpu> all = usable_gpus(list_gpus().gpus);
  return settings.device.kind == DeviceSpec::Kind::kCpu ? std::vector<Gpu>() : all;
}

// At the smallest batch that the case allows, and what one rank has. The second is empty if it is not known.
std::pair<double, std::optional<double>> need_and_room(const Case& settings, int nodes) {
  const Model model = model_of(settings);
  ModelSize size = size_for(model, settings);
  size.batch = settings.batch.value_or(1);
  const Graph graph = model.build(size);
  if (const std::vector<Gpu> gpus = gpus_for(settings); !gpus.empty()) {
    return {gpu_memory_estimate(graph, settings.mode, settings.precision.value_or(Precision::kAmp), model.optimizer,
                                settings.strategy()),
            std::ranges::min(gpus, {}, &Gpu::memory_bytes).memory_bytes};
  }
  const MemoryCount count = memory_count(graph, settings.mode, settings.precision.value_or(Precision::kFp32),
                                         model.optimizer, settings.strategy());
  std::optional<double> room = available_memory();
  if (room) *room /= std::max(1, settings.ranks.value_or(1) / nodes);
  return {1.2 * (count.state + count.buffers + count.activations + count.attention_weights), room};
}

}  // namespace

void give_each_gpu_a_rank(std::vector<PlannedCase>& cases, const Launch& launch) {
  if (launch.nodes > 1 || launch.ranks_per_node) return;
  for (PlannedCase& planned : cases) {
    Case& settings = planned.settings;
    if (settings.ranks || settings.mode != Mode::kTrain || !settings.device.uuid.empty()) continue;
    const std::vector<Gpu> gpus = gpus_for(settings);
    // NCCL does not join MIG instances.
    if (gpus.empty() || std::ranges::any_of(gpus, &Gpu::is_mig_instance)) continue;
    settings.ranks = settings.device.indices.empty() ? gpus.size() : settings.device.indices.size();
  }
}

void keep_what_fits(std::vector<PlannedCase>& cases, int ranks, int nodes) {
  if (cases.empty()) return;
  std::erase_if(cases, [&](const PlannedCase& planned) {
    Case settings = planned.settings;
    // A server sizes itself to the memory, and says so if it cannot.
    if (settings.serves_tokens()) return false;
    settings.ranks = settings.ranks.value_or(ranks);
    const auto [need, room] = need_and_room(settings, nodes);
    if (!room || need <= *room) return false;
    std::string title = planned.suite ? planned.suite->title : title_of(settings);
    if (const auto& users = settings.serving.concurrency) title += fmt::format(" at concurrency {}", *users);
    if (settings.repeat == 1)
      print_message(
          "left out",
          fmt::format("{} needs about {} for each rank, which has {}", title, format_bytes(need), format_bytes(*room)),
          "");
    return true;
  });
  if (cases.empty())
    throw InputError("no case of the suite fits this machine", "`gradmark models --fit` says what each needs");
}

}  // namespace gradmark
