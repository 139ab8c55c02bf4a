#include "worker/jobs/after_window.h"
#include <fmt/format.h>
#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "device/gpu.h"
#include "engines/arithmetic.h"
#include "engines/catalog/abilities.h"
#include "engines/registry.h"
#include "engines/self_check.h"
#include "machine/memory.h"
#include "onnx/file.h"
#include "worker/telemetry/roofline.h"

namespace gradmark {
namespace {

constexpr int kComparedBatch = 4;
constexpr int kComparedLength = 128;

void compare_with_reference(const ResolvedCase& resolved, Measurements& measured) {
  ModelSize size = resolved.size;
  size.batch = std::min(resolved.pipeline.batch, kComparedBatch);
  size.drops_out = false;
  // A transformer's layers are all alike, and the host must hold three sets of its gradients.
  size.most_layers = 2;
  size.sequence_length = std::min(size.sequence_length, kComparedLength);
  // Training multiplies in fp8 only if the tokens come in sixteens, and the check must take the path that was timed.
  const auto fp8_products = [&](const Graph& graph) {
    return std::ranges::any_of(std::views::iota(0, static_cast<int>(graph.nodes.size())),
                               [&](int id) { return multiplies_in_fp8(graph, id, size.mode); });
  };
  while (resolved.engine_settings.precision == Precision::kFp8 && size.batch < kFp8Unit &&
         !fp8_products(resolved.model.build(size)))
    size.batch = static_cast<int>(std::bit_ceil(static_cast<unsigned>(size.batch) + 1));
  const Deviation deviation =
      check_model(engine_of(*resolved.engine), resolved.engine_settings, resolved.model.build(size));
  release_gpu_memory();
  const std::string finding = fmt::format("{} has a relative error of {:.2g}, where rounding explains {:.2g}",
                                          deviation.what, deviation.error, deviation.limit);
  if (deviation.is_within_limit()) {
    measured.notes.push_back(fmt::format("a step at batch {} agrees with the torch engine's on this GPU: at worst, {}",
                                         size.batch, finding));
  } else {
    measured.reasons.push_back({fmt::format("a step at batch {} differs from the torch engine's on {}: {}", size.batch,
                                            resolved.device_name, finding),
                                "use --engine torch, and report this with what `gradmark selftest` prints"});
  }
}

}  // namespace

void record_peak_memory(const ResolvedCase& resolved, Measurements& measured) {
  measured.ranks[0].peak_bytes = measured.memory.peak_bytes = peak_resident_memory();
  if (resolved.on_gpu() && resolved.engine != nullptr && !resolved.engine->is_runtime)
    measured.memory.device_peak_bytes = peak_gpu_memory();
}

void examine_device(const ResolvedCase& resolved, RankResources& rank, Measurements& measured) {
  rank.model.reset();
  rank.channel.progress("checking the arithmetic");
  if (resolved.on_gpu()) release_gpu_memory();
  const Deviation deviation = check_convolution(engine_of(*resolved.engine), resolved.engine_settings);
  if (std::isfinite(deviation.error)) measured.arithmetic_error = deviation.error;
  if (!deviation.is_within_limit()) {
    measured.reasons.push_back({fmt::format("{} on {} has a relative error of {:.2g}, where rounding explains {:.2g}",
                                            deviation.what, resolved.device_name, deviation.error, deviation.limit),
                                "the hardware or a library is faulty, so run `gradmark selftest`"});
  }
  if (engine_of(*resolved.engine).needs_comparison(resolved.graph, resolved.engine_settings)) {
    rank.channel.progress("comparing a step with the torch engine's");
    compare_with_reference(resolved, measured);
  }
  // Ranks that share cores must measure them at the same time.
  rank.channel.gather();
  if (!is_onnx_file(resolved.model.name)) measured.peak = find_peak(resolved);
}

}  // namespace gradmark
