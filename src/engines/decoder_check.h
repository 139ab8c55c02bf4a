#pragma once

#include "engines/arithmetic.h"

namespace gradmark {

// Compares a server's logits, on seeded weights, with those of the torch engine in fp32 on the same device. The graph
// is of one sequence, with logits for every position. The server reads it in chunks, and then several tokens at a time.
Deviation check_decoder(const Engine& engine, const EngineSettings& settings, const Graph& graph,
                        const DecoderFormat& format);

}  // namespace gradmark
