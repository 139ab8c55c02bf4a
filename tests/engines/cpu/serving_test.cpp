#include <gmock/gmock.h>

#include "engines/decoder_check.h"
#include "engines/registry.h"
#include "engines/served_llama.h"

namespace gradmark {
namespace {

// The widths leave parts of a block, a panel and a vector over, and the second has more blocks than are taken at once.
TEST(Tuned, ServesTheLogitsOfTorchInEveryFormatOnAnyThreads) {
  using enum Precision;
  const std::vector<std::pair<Precision, DecoderFormat>> formats{{kFp32, {}},
                                                                 {kFp32, {DType::kFp32, Quantize::kInt8}},
                                                                 {kFp32, {DType::kFp32, Quantize::kInt4}},
                                                                 {kBf16, {DType::kBf16}},
                                                                 {kInt8, {DType::kBf16, Quantize::kInt8}},
                                                                 {kInt8, {DType::kBf16, Quantize::kInt4}}};
  int threads = 0;
  for (const Graph& graph : {served_llama(37, 50, 6, 2, 10, 5), served_llama(64, 2100, 9, 1, 48)}) {
    for (const auto& [precision, format] : formats) {
      const EngineSettings settings{.mode = Mode::kInfer, .precision = precision, .threads = 1 + threads++ % 5};
      const Deviation deviation = check_decoder(engine_named("tuned", {}), settings, graph, format);
      EXPECT_LE(deviation.error, precision == kFp32 ? 1e-5 : 0.02) << deviation.what << " in " << name_of(precision);
    }
  }
}

TEST(Tuned, ShowsAWeightThatIsNoNumberInEveryFormat) {
  const Graph graph = served_llama(32, 32, 2, 1, 16);
  for (const char* name : {"k_proj.weight", "up_proj.weight"}) {
    const Weights broken{[&](const Parameter& parameter) {
      std::vector<float> values = random_weights(0)(parameter);
      if (parameter.name.ends_with(name)) values[5] = NAN;
      return values;
    }};
    for (const Precision precision : {Precision::kFp32, Precision::kInt8}) {
      TokenSetup setup{decoder_of(graph), {}, 1, 2, 3, 1};
      if (precision == Precision::kInt8) setup.format = {DType::kBf16, Quantize::kInt4};
      const std::vector<int> zeros(3);
      const Piece piece{zeros, 0, std::span(zeros).first(1)};
      const auto model = engine_named("tuned", {}).load_decoder(setup, {.precision = precision}, broken);
      EXPECT_FALSE(model->run({&piece, 1}).is_finite) << name << " in " << name_of(precision);
    }
  }
}

}  // namespace
}  // namespace gradmark
