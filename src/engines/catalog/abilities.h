#pragma once

#include "base/diagnostic.h"
#include "graph/graph.h"
#include "graph/passes/decoder.h"
#include "graph/settings.h"
#include "tensor/device.h"
#include "tensor/precision.h"

namespace gradmark {

// Which graphs and precisions each engine is written for. Each lists every operation and precision, so that a new one
// does not compile until all engines have answered for it.

std::optional<Diagnostic> torch_lacks(const Graph& graph);
std::optional<Diagnostic> cpu_lacks(const Graph& graph);
std::optional<Diagnostic> cuda_lacks(const Graph& graph);
std::optional<Diagnostic> onnxruntime_lacks(const Graph& graph);

// What keeps the CUDA engine from compiling a graph that it can run, such as "this model's lstm"; nothing if it can.
std::optional<std::string> cuda_cannot_compile(const Graph& graph);

std::optional<Diagnostic> cuda_cannot_serve(const DecoderStack& decoder, const DecoderFormat& format);

// By node: whether the CUDA engine keeps its value in int8, where that is the precision.
std::vector<bool> cuda_stores_in_int8(const Graph& graph);
// The convolutions that the tuned engine then multiplies in int8.
std::vector<int> int8_convolutions(const Graph& graph, const Device& device);

// cuBLAS wants each side of an fp8 product in multiples of this.
constexpr int kFp8Unit = 16;
// Whether a node's products are in fp8, where that is the precision: a transformer's linear layers, but not its head or
// LoRA's adapters.
bool multiplies_in_fp8(const Graph& graph, int id, Mode mode);

std::optional<Diagnostic> torch_lacks(Precision precision, const Device& device);
std::optional<Diagnostic> cuda_lacks(Precision precision, const Device& device);
std::optional<Diagnostic> cpu_lacks(Precision precision, const Device& device);
std::optional<Diagnostic> onnxruntime_lacks(Precision precision, const Device& device);

}  // namespace gradmark
