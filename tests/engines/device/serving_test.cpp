#include <gmock/gmock.h>

#include "engines/decoder_check.h"
#include "engines/registry.h"
#include "engines/served_llama.h"
#include "support/device.h"

namespace gradmark {
namespace {

void expect_torchs_logits(const Graph& graph, Precision precision, std::optional<Quantize> quantize) {
  const EngineSettings settings = on_device({.mode = Mode::kInfer, .precision = precision});
  if (unsupported_reason(engine_info("tuned", settings.device), {}, settings)) return;
  const Deviation deviation =
      check_decoder(engine_named("tuned", settings.device), settings, graph, {settings.policy().activations, quantize});
  EXPECT_LE(deviation.error, precision == Precision::kFp32 ? 1e-4 : 0.02)
      << deviation.what << " in " << name_of(precision);
}

TEST(Serving, GivesTheLogitsOfTorchInEachFormat) {
  const Graph graph = served_llama(40, 56, 6, 2, 24, 5);
  expect_torchs_logits(graph, Precision::kFp32, Quantize::kInt4);
  expect_torchs_logits(graph, Precision::kBf16, Quantize::kInt8);
  expect_torchs_logits(graph, Precision::kFp16, std::nullopt);
}

// A thread then loads several pieces of a row ahead, and attention is split.
TEST(Serving, GivesThemForLongRowsAndLargeHeads) {
  const Graph graph = served_llama(16, 2088, 2, 1, 128);
  expect_torchs_logits(graph, Precision::kFp32, std::nullopt);
  expect_torchs_logits(graph, Precision::kBf16, Quantize::kInt4);
}

}  // namespace
}  // namespace gradmark
