#include "worker/setup/resolve_decoder.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/contains.h"
#include "base/text/units.h"
#include "engines/cuda/input/gpu_decoder.h"

namespace gradmark {
namespace {

// `auto` takes no path that has not run on a real GPU. docs/gpus.md says what has.
constexpr bool kGpuDecodingIsProven = false;
constexpr double kDecodingTrialSeconds = 1;

// The pipeline's options with the GPU as its decoder.
PipelineOptions decoding_on_gpu(ResolvedCase& resolved) {
  const auto refuse = [](const std::string& cause) { throw Unsupported(cause, "use --decoder cpu"); };
  if (!resolved.on_gpu()) refuse("decoding on a GPU needs the model to run on one");
  if (resolved.engine == nullptr || resolved.engine->is_runtime)
    refuse("this engine takes its input from the host, so the GPU cannot decode it");
  if (resolved.pipeline.recipe.channels != 3) refuse("the GPU decodes only for models that take colour images");
  if (resolved.pipeline.recipe.distorts_colours) refuse("the GPU's decoder does not vary colours");
  const cuda::GpuDecoding decoding = cuda::gpu_decoding(resolved.engine_settings.device, resolved.pipeline);
  PipelineOptions options = resolved.pipeline;
  options.make_decoder = decoding.make_decoder;
  resolved.remarks.notes.emplace_back(
      decoding.has_hardware ? "this GPU has a hardware JPEG decoder"
                            : "this GPU has no hardware JPEG decoder, so nvJPEG leaves the Huffman codes to the CPU");
  return options;
}

// In images a second. The batches that were ready when the first came do not count.
double pipeline_rate(const DataSet& data, PipelineOptions options) {
  options.stream.epochs.reset();
  options.stream.keep_cold = false;
  Pipeline pipeline(data, options);
  for (int batch = 0; batch < Pipeline::batches_held(options); ++batch) pipeline.next();
  const double start = now();
  int64_t images = 0;
  do {
    pipeline.next();
    images += options.batch;
  } while (now() - start < kDecodingTrialSeconds);
  return static_cast<double>(images) / (now() - start);
}

// Nothing if the CPU is to decode. `why` is then the reason, as it is for the GPU.
std::optional<PipelineOptions> faster_on_gpu(const DataSet& data, ResolvedCase& resolved, std::string& why) {
  try {
    if (resolved.engine_settings.device.is_cuda() && !kGpuDecodingIsProven)
      throw Unsupported("decoding on the GPU has not yet been proven on a real one, though --decoder gpu tries it");
    PipelineOptions options = decoding_on_gpu(resolved);
    const double on_cpu = pipeline_rate(data, resolved.pipeline);
    const double on_gpu = pipeline_rate(data, options);
    why =
        fmt::format("alone, the GPU decoded {} images/s and the CPU {}", format_figure(on_gpu), format_figure(on_cpu));
    if (on_gpu > on_cpu) return options;
  } catch (const Unsupported& error) {
    why = error.what();
  }
  return std::nullopt;
}

}  // namespace

void resolve_decoder(ResolvedCase& resolved, SupervisorChannel& channel) {
  std::optional<JpegDecoder>& decoder = resolved.settings.input.decoder;
  if (decoder == JpegDecoder::kGpu) resolved.pipeline = decoding_on_gpu(resolved);
  if (decoder != JpegDecoder::kAuto || !resolved.data) return;
  channel.progress("choosing a decoder");
  std::string why;
  const std::optional<PipelineOptions> options = faster_on_gpu(*resolved.data, resolved, why);
  // A result describes one decoder for all ranks.
  const bool all_agree = !contains(channel.gather(options ? "gpu" : "cpu"), "cpu");
  if (options && all_agree) resolved.pipeline = *options;
  if (options && !all_agree) why = "it was the faster on another rank";
  decoder = all_agree ? JpegDecoder::kGpu : JpegDecoder::kCpu;
  resolved.remarks.notes.push_back(fmt::format("--decoder auto took the {}: {}", all_agree ? "GPU" : "CPU", why));
}

}  // namespace gradmark
