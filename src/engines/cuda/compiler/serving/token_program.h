#pragma once

#include "engines/cuda/plan/plan.h"
#include "engines/token_model.h"
#include "weights/weights.h"

namespace gradmark::cuda {

// Where the parts of a server's step lie in its one input, an array of int64. The pieces of a single token come first.
struct TokenInput {
  TokenInput(const TokenSetup& setup, int step_rows);

  int rows;
  // The most pieces, and the most pages of each.
  int sequences, pages_each;
  // For each row: its token, its position, and its slot in the cache or -1.
  int64_t tokens = 0, positions, slots;
  // For each of the first `sequences` rows: the positions that it sees, or 0 if it is no such piece.
  int64_t lengths;
  // The `sequences` rows whose logits are wanted.
  int64_t wanted;
  // For each of the first rows again.
  int64_t pages;
  int64_t size;
};

// A step of up to so many rows.
struct TokenProgram {
  Plan plan;
  TokenInput input;
  // [sequences, padded vocabulary], and argmax()'s [sequences, 2].
  Tensor logits, chosen;
};

// The sizes of step that get a program, smallest first.
std::vector<int> step_sizes(const TokenSetup& setup);

// The setup and the weights must outlive the plan's loading.
TokenProgram compile_token_step(const TokenSetup& setup, int rows, const Weights& weights, int threads,
                                int multiprocessors);

}  // namespace gradmark::cuda
