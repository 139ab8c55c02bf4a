#include <fmt/format.h>

#include <cmath>

#include "base/text/units.h"
#include "device/gpu.h"
#include "engines/decoder_check.h"
#include "engines/peaks.h"
#include "engines/registry.h"
#include "serving/batcher.h"
#include "serving/measure.h"
#include "serving/perplexity.h"
#include "worker/jobs/after_window.h"
#include "worker/jobs/job.h"
#include "worker/setup/resolve_token_server.h"
#include "worker/telemetry/roofline.h"
#include "worker/telemetry/sampler.h"

namespace gradmark {
namespace {

constexpr int kCheckedTokens = 40;
constexpr int kCheckedWords = 4096;
constexpr double kBandwidthSeconds = 0.5;

class SampledBatcher final : public Batcher {
 public:
  SampledBatcher(TokenModel& model, const TokenSetup& setup, const ResolvedCase& resolved)
      : Batcher(model, setup, resolved.settings.serving.seconds_for_request()), resolved_(&resolved) {}

  void open_window() override {
    sampler_ = std::make_unique<TelemetrySampler>(*resolved_);
    sampler_->open_window();
    Batcher::open_window();
  }

  void close_window(Measurements& window) override {
    Batcher::close_window(window);
    sampler_->close_window();
    sampler_->report(window);
    sampler_.reset();
  }

 private:
  const ResolvedCase* resolved_;
  std::unique_ptr<TelemetrySampler> sampler_;
};

// A language model's server in this process, under the load generator.
class TokenServerJob final : public Job {
 public:
  TokenServerJob(const ResolvedCase& resolved, const TokenSetup& setup, RankResources& rank)
      : resolved_(&resolved), setup_(&setup), rank_(&rank) {}

  Measurements run() override {
    Measurements measured = measure();
    if (!measured.reasons.empty()) return measured;
    check_logits(measured);
    if (setup_->format.quantize && !rank_->weights.fresh && measured.reasons.empty()) compare_perplexity(measured);
    make_room();
    measured.peak = find_peak(*resolved_);
    measured.peak.memory_bytes_per_second =
        peaks_of(resolved_->engine_settings)->memory_bytes_per_second(kBandwidthSeconds);
    return measured;
  }

 private:
  void make_room() const {
    if (resolved_->on_gpu()) release_gpu_memory();
  }

  std::unique_ptr<TokenModel> load(const TokenSetup& setup, Precision precision) const {
    make_room();
    EngineSettings settings = resolved_->engine_settings;
    settings.precision = precision;
    return engine_of(*resolved_->engine).load_decoder(setup, settings, rank_->weights);
  }

  Measurements measure() const {
    rank_->channel.progress("loading the model");
    const auto model = load(*setup_, resolved_->engine_settings.precision);
    SampledBatcher batcher(*model, *setup_, *resolved_);
    Measurements measured = measure_under_load(
        batcher, resolved_->settings, resolved_->no_measurements(),
        [&](const std::string& phase, std::optional<double> share) { rank_->channel.progress(phase, share); });
    if (resolved_->on_gpu()) measured.queue.captured = model->is_captured();
    record_peak_memory(*resolved_, measured);
    return measured;
  }

  void check_logits(Measurements& measured) const {
    rank_->channel.progress("comparing logits with the torch engine's");
    make_room();
    // The layers are all alike. A GPU's kernels are compiled for their sizes, so there the vocabulary stays whole.
    const Graph graph =
        resolved_->model.build({.mode = Mode::kInfer,
                                .sequence_length = std::min(kCheckedTokens, resolved_->model.longest_sequence),
                                .most_layers = 2,
                                .most_words = resolved_->on_gpu() ? 0 : kCheckedWords});
    const Deviation deviation =
        check_decoder(engine_of(*resolved_->engine), resolved_->engine_settings, graph, setup_->format);
    if (std::isfinite(deviation.error)) measured.arithmetic_error = deviation.error;
    if (deviation.is_within_limit()) return;
    measured.reasons.push_back({fmt::format("the server differs from the torch engine on {}: {} has a relative error "
                                            "of {:.2g}, where rounding explains {:.2g}",
                                            resolved_->device_name, deviation.what, deviation.error, deviation.limit),
                                "report this with what `gradmark selftest` prints"});
  }

  void compare_perplexity(Measurements& measured) const {
    rank_->channel.progress("comparing the perplexity with and without quantisation");
    make_room();
    const Precision precision = resolved_->engine_settings.precision;
    const TokenSetup quantized = scoring_setup(setup_->decoder, setup_->format, resolved_->model.longest_sequence);
    TokenSetup plain = quantized;
    plain.format.quantize.reset();
    const double bytes = memory_without_cache(plain, resolved_->on_gpu()) +
                         DecoderCounts(plain.decoder, plain.format).cache_bytes * kPageTokens * plain.pages *
                             static_cast<double>(plain.decoder.layers.size());
    if (bytes > free_device_memory(*resolved_).value_or(INFINITY)) {
      measured.notes.push_back(
          fmt::format("the perplexity is not measured, since the unquantised model needs {}", format_bytes(bytes)));
      return;
    }
    const ScoredText text =
        sample_text(*load(plain, precision == Precision::kInt8 ? Precision::kBf16 : precision), plain);
    const double perplexity =
        std::isfinite(text.perplexity) ? perplexity_on(text.sequences, *load(quantized, precision), quantized) : NAN;
    if (std::isfinite(perplexity)) {
      measured.quantization = {perplexity, text.perplexity};
    } else {
      measured.warnings.push_back(
          {"the perplexity is not finite", "check the weights, or use --precision bf16 or fp32"});
    }
  }

  const ResolvedCase* resolved_;
  const TokenSetup* setup_;
  RankResources* rank_;
};

}  // namespace

std::unique_ptr<Job> token_server_job(const ResolvedCase& resolved, RankResources& rank) {
  if (!resolved.tokens) throw Error("the server was not set up");
  return std::make_unique<TokenServerJob>(resolved, *resolved.tokens, rank);
}

}  // namespace gradmark
