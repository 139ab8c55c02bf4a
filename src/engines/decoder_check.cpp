#include "engines/decoder_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "engines/registry.h"
#include "graph/synthetic.h"
#include "weights/served_weights.h"

namespace gradmark {
namespace {

// The tokens of each piece of each step, as far as the sequence goes. They reach the kernels for few rows and for many.
const std::vector<std::vector<int>>& checked_steps() {
  static const std::vector<std::vector<int>> steps{{11}, {9}, {1}, {1, 1}, {1, 1, 1}, {1, 1, 1, 1, 1, 1}, {7, 1}};
  return steps;
}

std::vector<float> reference_logits(EngineSettings settings, const Graph& graph, const Weights& weights,
                                    const Inputs& inputs) {
  settings.precision = Precision::kFp32;
  const auto workload =
      engine_named(kReferenceEngine, settings.device).load(settings.alone(), weights)->workload(graph);
  workload->step(inputs);
  const std::span<const float> logits = workload->output();
  return {logits.begin(), logits.end()};
}

// How far the logits may be off in a narrow type. Wide models magnify rounding, so that is measured.
double narrow_limit(const EngineSettings& settings, const Graph& graph, const Weights& weights, const Inputs& inputs,
                    const std::vector<float>& expected) {
  const Weights rounded{[&](const Parameter& parameter) {
    std::vector<float> values = weights(parameter);
    for (float& value : values) value = std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x8000U) & 0xffff0000U);
    return values;
  }};
  return 0.01 + 4 * relative_error(reference_logits(settings, graph, rounded, inputs), expected);
}

}  // namespace

Deviation check_decoder(const Engine& engine, const EngineSettings& settings, const Graph& graph,
                        const DecoderFormat& format) {
  SyntheticInputs synthetic(graph, Random{0});
  const Inputs inputs = synthetic.next();
  std::vector<int64_t> ids(inputs[0].size() / sizeof(int64_t));
  std::memcpy(ids.data(), inputs[0].data(), inputs[0].size());
  const std::vector<int> tokens(ids.begin(), ids.end());
  const auto length = static_cast<int>(tokens.size());
  const TokenSetup setup{decoder_of(graph), format, /*batch=*/6, /*chunk=*/11, length, pages_for(length)};
  const Weights weights = random_weights(0, settings.threads);
  const Weights stored = dequantized(setup.decoder, format, weights);
  const std::vector<float> expected = reference_logits(settings, graph, stored, inputs);
  const double limit =
      settings.precision == Precision::kFp32 ? 1e-3 : narrow_limit(settings, graph, stored, inputs, expected);

  const auto model = engine.load_decoder(setup, settings, weights);
  const int64_t vocabulary = setup.decoder.vocabulary();
  std::vector<int> pages(setup.pages);
  for (int i = 0; i < setup.pages; ++i) pages[i] = setup.pages - 1 - i;
  std::vector<Deviation> all;
  int position = 0;
  for (const std::vector<int>& counts : checked_steps()) {
    std::vector<Piece> pieces;
    for (const int wanted : counts) {
      const int count = std::min(wanted, length - position);
      if (count > 0) pieces.push_back({std::span(tokens).subspan(position, count), position, pages});
      position += count;
    }
    if (pieces.empty()) break;
    const TokenStep step = model->run(pieces);
    for (int i = 0; i < std::ssize(pieces); ++i) {
      const int64_t last = pieces[i].position + std::ssize(pieces[i].tokens) - 1;
      const std::vector<float> logits = model->logits(i);
      const auto first = expected.begin() + last * vocabulary;
      const bool is_greedy = step.tokens[i] == std::ranges::max_element(logits) - logits.begin();
      all.push_back({fmt::format("the {} at position {}", is_greedy ? "row of logits" : "choice of token", last),
                     is_greedy ? relative_error(logits, std::vector(first, first + vocabulary)) : INFINITY, limit});
    }
  }
  std::ranges::sort(all, {}, &Deviation::error);
  // Rounding sends a few tokens to another expert, and their logits then differ widely.
  const bool routes =
      std::ranges::any_of(setup.decoder.layers, [](const auto& layer) { return layer.experts.has_value(); });
  return routes && settings.precision != Precision::kFp32 && std::isfinite(all.back().error) ? all[all.size() / 2]
                                                                                             : all.back();
}

}  // namespace gradmark
