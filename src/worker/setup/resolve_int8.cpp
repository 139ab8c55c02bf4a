#include "worker/setup/resolve_int8.h"

#include <fmt/format.h>

#include "base/text/units.h"
#include "device/gpu.h"
#include "engines/calibration.h"
#include "engines/catalog/abilities.h"
#include "graph/counts.h"
#include "graph/synthetic.h"
#include "machine/memory.h"

namespace gradmark {
namespace {

// The pixels of 32 ImageNet images. Noise is alike from image to image, so a quarter of that does.
constexpr double kCalibrationPixels = 32.0 * 224 * 224;

double share_in_int8(const Graph& graph, const Device& device) {
  double flops = 0;
  for (const int id : int8_convolutions(graph, device)) flops += flop_count(graph, graph.nodes[id], Phase::kForward);
  return flops / flop_count(graph, Mode::kInfer);
}

}  // namespace

void resolve_int8(ResolvedCase& resolved, Weights& weights, SupervisorChannel& channel) {
  EngineSettings& settings = resolved.engine_settings;
  if (settings.precision != Precision::kInt8) return;
  channel.progress("calibrating for int8");
  const double fitting = kCalibrationPixels / resolved.size.image_size / resolved.size.image_size;
  const int count = std::max(1, static_cast<int>(std::min(fitting, 32.0)) / (resolved.data ? 1 : 4));
  const Graph graph = resolved.graph_for(count);
  int images = count;
  if (resolved.data) {
    PipelineOptions options = resolved.pipeline;
    options.batch = count;
    // A data set is often in the order of its classes.
    options.stream.shuffle = true;
    options.stream.epochs = 1;
    options.stream.keep_cold = false;
    Pipeline pipeline(*resolved.data, options);
    const Batch* batch = pipeline.next();
    if (batch == nullptr)
      throw InvalidRun("this rank has no image to calibrate int8 on", "use fewer ranks or more data");
    images = batch->count;
    calibrate(settings, weights, graph,
              {std::as_bytes(std::span(batch->pixels)), std::as_bytes(std::span(batch->labels))});
  } else {
    calibrate(settings, weights, graph, SyntheticInputs(graph, Random{resolved.settings.seed}).next());
  }
  if (resolved.on_gpu()) release_gpu_memory();
  // What calibration took in fp32 is no part of the case's peak of memory.
  reset_peak_resident_memory();
  resolved.remarks.notes.push_back(
      fmt::format("int8 was calibrated on {} of this input, and does {} of the FLOPs; other layers are in {}",
                  format_count(images, "image"), format_percent(share_in_int8(graph, settings.device)),
                  resolved.on_gpu() ? "fp16" : "fp32"));
}

}  // namespace gradmark
