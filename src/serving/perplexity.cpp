#include "serving/perplexity.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/math/random.h"

namespace gradmark {
namespace {

constexpr int kScoredSequences = 32;
constexpr int kScoredLength = 64;

// Samples whatever the sequences lack of their length.
double score_sequences(std::vector<std::vector<int>>& sequences, TokenModel& model, const TokenSetup& setup) {
  std::vector<int> pages(setup.pages);
  std::iota(pages.begin(), pages.end(), 0);
  const size_t pages_each = pages_for(setup.longest);
  Random random{1};
  double surprise = 0;
  for (int position = 0; position + 1 < setup.longest; ++position) {
    std::vector<Piece> pieces;
    pieces.reserve(sequences.size());
    for (size_t i = 0; i < sequences.size(); ++i)
      pieces.push_back({{&sequences[i][position], 1}, position, std::span(pages).subspan(i * pages_each, pages_each)});
    if (!model.run(pieces).is_finite) return NAN;
    for (int i = 0; i < std::ssize(sequences); ++i) {
      const std::vector<float> logits = model.logits(i);
      const float most = std::ranges::max(logits);
      std::vector<double> sums(logits.size());
      std::transform_inclusive_scan(logits.begin(), logits.end(), sums.begin(), std::plus(),
                                    [&](float logit) -> double { return std::exp(logit - most); });
      if (std::ssize(sequences[i]) == position + 1)
        sequences[i].push_back(
            static_cast<int>(std::ranges::lower_bound(sums, random.uniform(0, sums.back())) - sums.begin()));
      surprise += std::log(sums.back()) + most - logits[sequences[i][position + 1]];
    }
  }
  return std::exp(surprise / static_cast<double>(sequences.size()) / (setup.longest - 1));
}

}  // namespace

TokenSetup scoring_setup(DecoderStack decoder, const DecoderFormat& format, int longest) {
  const int length = std::min(longest, kScoredLength);
  return {std::move(decoder), format, kScoredSequences, /*chunk=*/1, length, kScoredSequences * pages_for(length)};
}

ScoredText sample_text(TokenModel& model, const TokenSetup& setup) {
  Random random{0};
  ScoredText text;
  for (int i = 0; i < setup.batch; ++i) text.sequences.push_back({random.below(setup.decoder.vocabulary())});
  text.perplexity = score_sequences(text.sequences, model, setup);
  return text;
}

double perplexity_on(std::vector<std::vector<int>> sequences, TokenModel& model, const TokenSetup& setup) {
  return score_sequences(sequences, model, setup);
}

}  // namespace gradmark
