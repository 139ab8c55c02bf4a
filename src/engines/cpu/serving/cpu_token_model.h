#pragma once

#include "engines/engine.h"

namespace gradmark::cpu {

std::unique_ptr<TokenModel> token_model(const TokenSetup& setup, const EngineSettings& settings,
                                        const Weights& weights);

}  // namespace gradmark::cpu
