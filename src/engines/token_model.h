#pragma once

#include <span>
#include <vector>

#include "graph/passes/decoder.h"

namespace gradmark {

// The KV cache is handed out in pages of this many tokens.
constexpr int kPageTokens = 16;

constexpr int pages_for(int tokens) { return (tokens + kPageTokens - 1) / kPageTokens; }

// What a language model is loaded for.
struct TokenSetup {
  DecoderStack decoder;
  DecoderFormat format;
  // The most pieces in a step, and the most tokens beyond one for each.
  int batch = 1;
  int chunk = 1;
  // The most tokens in a sequence.
  int longest = 1;
  int pages = 1;

  int most_rows() const { return batch + chunk; }
};

// The next tokens of one sequence: a part of its prompt, or the token that it got last.
struct Piece {
  std::span<const int> tokens;
  // Of the first.
  int position = 0;
  // The sequence's pages of the KV cache, in order.
  std::span<const int> pages;
  bool wants_token = true;
};

struct TokenStep {
  // The likeliest next one, for each piece that wants it.
  std::vector<int> tokens;
  bool is_finite = true;
  // On the device's own clock.
  double seconds = 0;
  // Those that had a token, over all layers.
  int experts = 0;
};

// A language model with a paged KV cache. Each step may take any pieces of any sequences together. All of a step's keys
// and values are stored before any is read.
class TokenModel {
 public:
  virtual ~TokenModel() = default;

  virtual TokenStep run(std::span<const Piece> pieces) = 0;
  // Those behind one of the last step's tokens.
  virtual std::vector<float> logits(int index) = 0;
  // Whether the device replays a recording of the steps that have no prompt.
  virtual bool is_captured() const { return false; }
};

}  // namespace gradmark
