#pragma once

#include "engines/token_model.h"

// gradmark has no tokenizer, so a model is scored on text that it wrote itself before it was quantised. The ratio of
// the two perplexities is then an estimate of the exponential of their KL divergence.
namespace gradmark {

struct ScoredText {
  std::vector<std::vector<int>> sequences;
  double perplexity = 0;
};

// With the sizes that the next two need. The model takes at most `longest` tokens.
TokenSetup scoring_setup(DecoderStack decoder, const DecoderFormat& format, int longest);
// Samples at a temperature of 1, from seeded first tokens.
ScoredText sample_text(TokenModel& model, const TokenSetup& setup);
double perplexity_on(std::vector<std::vector<int>> sequences, TokenModel& model, const TokenSetup& setup);

}  // namespace gradmark
