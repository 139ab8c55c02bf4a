#include "serving/batcher.h"

#include <gmock/gmock.h>

#include <set>

#include "analysis/verdicts/serving_limit.h"
#include "base/error.h"
#include "engines/served_llama.h"

namespace gradmark {
namespace {

// Computes nothing, and writes down each step as its pieces' lengths. A dash marks one that wants no token.
class ListingModel final : public TokenModel {
 public:
  TokenStep run(std::span<const Piece> pieces) override {
    TokenStep step{.seconds = 1};
    std::set<int> pages;
    std::vector<std::string> words;
    for (const Piece& piece : pieces) {
      words.push_back(std::to_string(piece.tokens.size()) + (piece.wants_token ? "" : "-"));
      if (piece.wants_token) step.tokens.push_back(0);
      EXPECT_LE(piece.position + piece.tokens.size(), piece.pages.size() * kPageTokens);
      for (const int page : piece.pages) EXPECT_TRUE(pages.insert(page).second);
    }
    steps.push_back(join(words, " "));
    return step;
  }
  std::vector<float> logits(int /*index*/) override { return {}; }

  std::vector<std::string> steps;
};

TokenSetup listed_setup(int batch, int chunk, int pages) {
  return {decoder_of(served_llama(32, 64, 4, 2, 8)), {}, batch, chunk, 100, pages};
}

std::vector<std::string> steps_for(const TokenSetup& setup, const std::vector<std::pair<int, int>>& lengths,
                                   Measurements& window) {
  ListingModel model;
  Batcher batcher(model, setup);
  batcher.open_window();
  for (const auto& [prompt, made] : lengths) batcher.send({.prompt_tokens = prompt, .new_tokens = made});
  for (size_t answered = 0; answered < lengths.size();) answered += batcher.poll(0).size();
  batcher.close_window(window);
  return model.steps;
}

TEST(Batcher, ReadsPromptsInChunksBesideDecodingAndFillsEachPlaceThatFallsFree) {
  Measurements window;
  EXPECT_THAT(steps_for(listed_setup(2, 8, 10), {{5, 4}, {13, 1}, {2, 2}}, window),
              testing::ElementsAre("5 3-", "1 8-", "1 2", "1 2", "1"));
  EXPECT_GT(window.batching.batch_full_share, 0);
  EXPECT_EQ(window.batching.cache_full_share, 0);
  EXPECT_EQ(window.batching.prefill_tokens_per_second, 20 / 4.0);
  // The one step of decoding reads the layers and the head, and three positions of two layers' keys and values.
  EXPECT_EQ(window.batching.decode_bytes_per_second, 4 * (2 * 32 * (64 + 32 + 3 * 64) + 203 * 32 + 3 * 2 * 2 * 16));
}

TEST(Batcher, MakesRequestsWaitInOrderForAFullCacheAndRefusesOneThatCanNeverFit) {
  Measurements window;
  const TokenSetup setup = listed_setup(8, 64, 3);
  EXPECT_THAT(steps_for(setup, {{31, 2}, {17, 1}, {1, 1}}, window), testing::ElementsAre("31", "1", "17 1"));
  EXPECT_GT(window.batching.cache_full_share, 0);
  EXPECT_THROW(steps_for(setup, {{48, 2}}, window), DoesNotFit);
}

TEST(ServingLimit, IsNamedWithItsEvidence) {
  const auto limit_with = [](const std::function<void(Result&)>& change) {
    Result result;
    result.peak = {.flops_per_second = 1000, .memory_bytes_per_second = 100};
    result.batching = {.prefill_share = 0.1,
                       .decode_share = 0.85,
                       .host_share = 0.05,
                       .prefill_flops_per_second = 600,
                       .decode_flops_per_second = 50,
                       .decode_bytes_per_second = 80,
                       .cache_full_share = 0};
    change(result);
    conclude_batching(result);
    const Bottleneck& limit = result.bottleneck;
    return (limit.kind ? name_of(*limit.kind) : "none") + ": " + limit.why.value_or("");
  };
  using testing::ContainsRegex;
  EXPECT_THAT(limit_with([](Result&) {}), ContainsRegex("^memory: decode .* 80.* of the measured memory bandwidth"));
  EXPECT_THAT(limit_with([](Result& r) { r.batching.decode_flops_per_second = 900; }),
              ContainsRegex("^compute: decode"));
  EXPECT_THAT(limit_with([](Result& r) { r.batching.decode_share = 0.05, r.batching.prefill_share = 0.9; }),
              ContainsRegex("^compute: prefill .* 60.* of the peak FLOP/s"));
  EXPECT_THAT(limit_with([](Result& r) { r.batching.cache_full_share = 0.4; }), ContainsRegex("^kv-cache: "));
  EXPECT_THAT(limit_with([](Result& r) { r.batching.decode_share = r.batching.host_share = 0.45; }),
              ContainsRegex("^host: "));
  EXPECT_THAT(limit_with([](Result& r) { r.settings.serving.rate = 1, r.batching.decode_share = 0.1; }),
              ContainsRegex("^none: the server is idle"));
  EXPECT_THAT(limit_with([](Result& r) { r.batching.decode_bytes_per_second = 10; }), ContainsRegex("^host: decode"));
  EXPECT_THAT(limit_with([](Result& r) { r.peak = {}; }), ContainsRegex("^none: .*not known"));
}

}  // namespace
}  // namespace gradmark
