#include "worker/setup/resolve_token_server.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text/units.h"
#include "device/gpu.h"
#include "engines/catalog/abilities.h"
#include "machine/memory.h"

namespace gradmark {
namespace {

constexpr int kCpuSequences = 64;
constexpr int kGpuSequences = 256;
constexpr int kCpuChunk = 256;
constexpr int kGpuChunk = 2048;
// Of the free memory.
constexpr double kUsableByServer = 0.92;

DecoderFormat format_for(const ResolvedCase& resolved) {
  const EngineSettings& settings = resolved.engine_settings;
  return {settings.precision == Precision::kInt8 ? DType::kBf16 : settings.policy().activations,
          resolved.settings.serving.quantize};
}

// The most that the memory allows, or that a full batch can use.
int cache_pages(const TokenSetup& setup, double page_bytes, const ResolvedCase& resolved) {
  const double rest = memory_without_cache(setup, resolved.on_gpu());
  const double free = free_device_memory(resolved).value_or(INFINITY);
  const double room = kUsableByServer * free - rest;
  const int for_one = pages_for(setup.longest - 1);
  const std::optional<int64_t>& asked = resolved.settings.serving.kv_cache;
  const double bytes = asked ? static_cast<double>(*asked)
                             : std::max(page_bytes * for_one, std::min(room, page_bytes * for_one * setup.batch));
  if (bytes < page_bytes * for_one) {
    throw DoesNotFit(
        fmt::format("a request of {} needs {} of KV cache, so it can never fit in {}",
                    format_count(setup.longest, "token"), format_bytes(page_bytes * for_one), format_bytes(bytes)),
        "raise --kv-cache, or lower --prompt-tokens or --new-tokens");
  }
  if (bytes > room) {
    throw DoesNotFit(fmt::format("the server needs about {}, and {} more for its KV cache, and {} is free",
                                 format_bytes(rest), format_bytes(bytes), format_bytes(free)),
                     asked && room > page_bytes * for_one
                         ? "lower --kv-cache"
                         : "use --quantize or a 16-bit --precision, or shorter requests");
  }
  return static_cast<int>(std::min(bytes / page_bytes, 1e8));
}

}  // namespace

std::optional<double> free_device_memory(const ResolvedCase& resolved) {
  return resolved.on_gpu() ? free_gpu_memory() : available_memory();
}

double memory_without_cache(const TokenSetup& setup, bool on_gpu) {
  const DecoderStack& decoder = setup.decoder;
  double row = 0;
  double largest = 0;
  for (const DecoderStack::Matrix* matrix : decoder.matrices()) {
    if (matrix->role == DecoderStack::Matrix::Role::kLayer) row = std::max(row, 1.5 * matrix->outputs + matrix->inputs);
    largest = std::max(largest, matrix->count());
  }
  const double working =
      (row + 2 * decoder.width()) * setup.most_rows() + static_cast<double>(setup.batch) * decoder.vocabulary();
  // A matrix is loaded through fp32. A GPU has a plan for each size of step, and its libraries take some too.
  return DecoderCounts(decoder, setup.format).weight_bytes + 4 * largest +
         (on_gpu ? 8 * working * size_of(setup.format.type) + 5e8 : 4 * working + 50e6);
}

void resolve_token_server(const Graph& graph, ResolvedCase& resolved) {
  Case& settings = resolved.settings;
  Case::Serving& serving = settings.serving;
  const bool on_gpu = resolved.on_gpu();
  TokenSetup setup{decoder_of(graph), format_for(resolved)};
  if (const auto reason = on_gpu ? cuda_cannot_serve(setup.decoder, setup.format) : std::nullopt)
    throw Unsupported(*reason);
  settings.batch = setup.batch =
      settings.batch.value_or(serving.concurrency.value_or(on_gpu ? kGpuSequences : kCpuSequences));
  serving.prefill_chunk = setup.chunk = serving.prefill_chunk.value_or(on_gpu ? kGpuChunk : kCpuChunk);
  setup.chunk =
      static_cast<int>(std::min<int64_t>(setup.chunk, int64_t{setup.batch} * serving.prompt_tokens.value_or(1)));
  setup.longest = serving.prompt_tokens.value_or(1) + serving.new_tokens.value_or(1);
  const double page_bytes = DecoderCounts(setup.decoder, setup.format).cache_bytes * kPageTokens *
                            static_cast<double>(setup.decoder.layers.size());
  setup.pages = cache_pages(setup, page_bytes, resolved);
  const int64_t bytes = std::llround(memory_without_cache(setup, on_gpu) + page_bytes * setup.pages);
  if (on_gpu) {
    resolved.memory.device_estimated_bytes = bytes;
  } else {
    resolved.memory.estimated_bytes = bytes + resident_memory().value_or(0);
  }
  resolved.tokens = std::move(setup);
}

}  // namespace gradmark
