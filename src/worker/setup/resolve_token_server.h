#pragma once

#include "worker/setup/resolved_case.h"

namespace gradmark {

// Decides a language model's format, batch, chunk and KV cache, once its engine and precision are known. Throws
// Unsupported or DoesNotFit.
void resolve_token_server(const Graph& graph, ResolvedCase& resolved);

// Of the device that the case runs on, in bytes.
std::optional<double> free_device_memory(const ResolvedCase& resolved);
// What a server takes of that, apart from its KV cache.
double memory_without_cache(const TokenSetup& setup, bool on_gpu);

}  // namespace gradmark
