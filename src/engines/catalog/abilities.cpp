#include "engines/catalog/abilities.h"
#include <fmt/format.h>
#include "base/contains.h"
#include "base/overloaded.h"
#include "engines/catalog/catalog.h"
#include "graph/passes/fusion.h"

namespace gradmark {
namespace {

int id_of(const Graph& graph, const Node& node) { return static_cast<int>(&node - graph.nodes.data()); }

bool cpu_has(const Graph& graph, const Node& node) {
  return std::visit(
      Overloaded{
          [&](op::Activation kind) { return kind != op::Activation::kSilu || is_in_swiglu(graph, id_of(graph, node)); },
          [&](const op::Attention& attention) { return node.inputs.size() == 3 || attention.frequencies.empty(); },
          [&](const op::LayerNorm& norm) { return norm.rms ? node.shape.size() == 3 : norm.heads == 1; },
          [](op::Summarize how) { return how != op::Summarize::kMean; },
          [&](const op::Multiply&) { return node.shape.size() == 4 || is_in_swiglu(graph, id_of(graph, node)); },
          [](const op::Concat& concat) { return concat.axis == 1; },
          [](const OneOf<op::OneHot, op::Lstm, op::BinaryCrossEntropy, op::MultiBox, op::Experts> auto&) {
            return false;
          },
          [](const OneOf<op::Input, op::Normalize, op::Learned, op::Conv, op::BatchNorm, op::Relu, op::Add, op::MaxPool,
                         op::AveragePool, op::GlobalAveragePool, op::Dropout, op::Reshape, op::CrossEntropy, op::Dot,
                         op::Linear, op::Embedding, op::Positions, op::Transpose> auto&) { return true; }},
      node.operation);
}

bool has_sequences(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return node.shape.size() == 3; });
}

// What transformers are made of, for a node of [N, T, C].
bool cuda_compiles_sequence(const Graph& graph, const Node& node) {
  const int id = id_of(graph, node);
  // Only where a feature map's pixels become tokens.
  const auto makes_tokens = [&](const op::Reshape&) {
    const Shape& map = graph.input_of(node).shape;
    return map.size() == 4 && map[0] == node.shape[0] && map[1] == node.shape[1] && id != graph.output &&
           std::ranges::all_of(graph.nodes, [&](const Node& other) {
             return !contains(other.inputs, id) || other.is<op::Transpose>();
           });
  };
  return std::visit(
      Overloaded{
          makes_tokens,
          [&](const op::Attention& attention) { return node.inputs.size() == 3 || attention.frequencies.empty(); },
          [](const op::Concat& concat) { return concat.axis == 1; },
          [&](op::Activation kind) {
            return kind == op::Activation::kGelu || kind == op::Activation::kGeluTanh || is_in_swiglu(graph, id);
          },
          [&](const op::Multiply&) { return is_in_swiglu(graph, id); },
          [](const OneOf<op::Embedding, op::Positions, op::Learned, op::LayerNorm, op::Linear, op::Add, op::Dropout,
                         op::Transpose> auto&) { return true; },
          [](const OneOf<op::Input, op::Normalize, op::Conv, op::BatchNorm, op::Relu, op::MaxPool, op::AveragePool,
                         op::GlobalAveragePool, op::Summarize, op::OneHot, op::Lstm, op::CrossEntropy,
                         op::BinaryCrossEntropy, op::MultiBox, op::Dot, op::Experts> auto&) { return false; }},
      node.operation);
}

// What image classifiers are made of.
bool cuda_compiles(const Graph& graph, const Node& node) {
  const size_t axes = node.shape.size();
  if (axes == 3 && !node.is<op::Input>()) return cuda_compiles_sequence(graph, node);
  if (!node.is_loss() && !node.is<op::Input>() && axes != 2 && axes != 4) return false;
  return std::visit(
      Overloaded{[](op::Activation kind) { return kind == op::Activation::kRelu6 || kind == op::Activation::kSigmoid; },
                 [&](const op::Learned&) { return graph.parameters[node.parameters[0]].shape == node.shape; },
                 [&](const op::Linear& linear) { return !linear.transposed || has_sequences(graph); },
                 [](op::Summarize how) { return how != op::Summarize::kMean; },
                 // A byte holds the place in a window.
                 [](const op::MaxPool& pool) { return pool.kernel < 16; },
                 [&](const op::Multiply&) { return axes == 4; },
                 [](const op::Concat& concat) { return concat.axis == 1; },
                 [&](const op::Reshape&) { return axes == 2 && node.shape[0] == graph.input_of(node).shape[0]; },
                 [](const OneOf<op::Transpose, op::Embedding, op::Positions, op::OneHot, op::LayerNorm, op::Attention,
                                op::Lstm, op::BinaryCrossEntropy, op::MultiBox, op::Experts> auto&) { return false; },
                 [](const OneOf<op::Input, op::Normalize, op::Conv, op::BatchNorm, op::Relu, op::Add, op::AveragePool,
                                op::GlobalAveragePool, op::Dropout, op::CrossEntropy, op::Dot> auto&) { return true; }},
      node.operation);
}

// Its list of operations is that of onnx/export.cpp.
bool onnxruntime_has(const Graph& /*graph*/, const Node& node) {
  const auto* attention = std::get_if<op::Attention>(&node.operation);
  return !node.is<op::Lstm, op::OneHot, op::Experts>() && (attention == nullptr || !attention->causal);
}

// An embedding adds to the gradient that a later layer has left, and no other layer does.
bool has_other_ties(const Graph& graph) {
  std::vector<bool> taken(graph.parameters.size());
  for (const Node& node : graph.nodes) {
    for (const int index : node.parameters) {
      if (taken[index]) return true;
      taken[index] = !node.is<op::Embedding>();
    }
  }
  return false;
}

Diagnostic cannot(std::string_view engine, std::string_view what) {
  return {fmt::format("the {} engine cannot {}", engine, what), "use --engine torch"};
}

// For an engine that runs one pass over nodes.
std::optional<Diagnostic> beyond_nodes(std::string_view engine, const Graph& graph,
                                       bool (*has)(const Graph&, const Node&)) {
  if (graph.handwritten() != nullptr) return cannot(engine, "run this model's loops");
  for (const Node& node : graph.nodes) {
    if (!has(graph, node)) return cannot(engine, "run " + kind_of(node.operation));
  }
  if (graph.new_tokens > 0) return cannot(engine, "generate");
  return std::nullopt;
}

}  // namespace

// Its list of operations is that of engines/torch/evaluate.cpp.
std::optional<Diagnostic> torch_lacks(const Graph& graph) {
  if (graph.onnx_file() == nullptr) return std::nullopt;
  return Diagnostic{"only ONNX Runtime runs an ONNX file", "use --engine onnxruntime"};
}

std::optional<Diagnostic> cpu_lacks(const Graph& graph) {
  if (auto reason = torch_lacks(graph)) return reason;
  if (auto reason = beyond_nodes(kTunedEngine, graph, cpu_has)) return reason;
  if (has_other_ties(graph)) return cannot(kTunedEngine, "run tied weights");
  return std::nullopt;
}

std::optional<Diagnostic> cuda_lacks(const Graph& graph) {
  if (auto reason = torch_lacks(graph)) return reason;
  // Routing reads counts back from the device, which a CUDA graph cannot.
  return beyond_nodes(kTunedEngine, graph, [](const Graph&, const Node& node) { return !node.is<op::Experts>(); });
}

std::optional<std::string> cuda_cannot_compile(const Graph& graph) {
  const std::vector<bool> needed = graph.needed_for(graph.loss);
  std::vector<int> uses(graph.parameters.size());
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (!cuda_compiles(graph, node)) return "this model's " + kind_of(node.operation);
    if (!node.is<op::Normalize, op::Embedding>() && !node.inputs.empty() && graph.input_of(node).is<op::Input>())
      return "input that is neither an image nor tokens";
    for (const int index : node.parameters) uses[index] += needed[id] ? 1 : 0;
  }
  if (std::ranges::any_of(graph.parameters, &Parameter::frozen)) return "frozen weights";
  // A head may share an embedding's table.
  for (auto table = graph.nodes.begin(); table != graph.nodes.end(); ++table) {
    const auto shares_it = [&](const Node& node) {
      const auto* linear = std::get_if<op::Linear>(&node.operation);
      return linear != nullptr && !linear->transposed && node.parameters == table->parameters;
    };
    if (table->is<op::Embedding>() && std::any_of(table, graph.nodes.end(), shares_it)) --uses[table->parameters[0]];
  }
  if (std::ranges::any_of(uses, [](int count) { return count != 1; })) return "tied or unused weights";
  return std::nullopt;
}

std::optional<Diagnostic> cuda_cannot_serve(const DecoderStack& decoder, const DecoderFormat& format) {
  const auto lacking = [](std::string_view what) {
    return Diagnostic{fmt::format("the tuned engine cannot serve {} on a GPU", what),
                      "use --scenario offline, or measure a server with --endpoint"};
  };
  if (std::ranges::any_of(decoder.layers, [](const DecoderStack::Layer& layer) { return layer.experts.has_value(); }))
    return lacking("a mixture of experts");
  // A warp's threads take 16 bytes each of one head.
  const int size = decoder.head_size();
  if (size % 8 != 0 || size * size_of(format.type) > 512) return lacking(fmt::format("heads of {}", size));
  if (std::ranges::any_of(decoder.matrices(),
                          [](const DecoderStack::Matrix* matrix) { return matrix->inputs % 8 != 0; }))
    return lacking("layers whose widths are not multiples of 8");
  return std::nullopt;
}

// cuDNN's int8 on tensor cores wants channels in sixteens, and no groups. Our own kernels take any type.
std::vector<bool> cuda_stores_in_int8(const Graph& graph) {
  constexpr int kUnit = 16;
  const auto readers = graph.consumers_towards(graph.output);
  const auto takes_int8 = [&](int reader) {
    const auto* conv = std::get_if<op::Conv>(&graph.nodes[reader].operation);
    return conv == nullptr || (conv->groups == 1 && conv->channels % kUnit == 0);
  };
  std::vector<bool> stores(graph.nodes.size());
  for (int id = 0; id < graph.output; ++id) {
    const Shape& shape = graph.nodes[id].shape;
    stores[id] = shape.size() == 4 && shape[1] % kUnit == 0 && std::ranges::all_of(readers[id], takes_int8);
  }
  // Dropout does nothing in inference, so its value is its input's.
  for (int id = graph.output; id > 0; --id) {
    if (graph.nodes[id].is<op::Dropout>() && !stores[id]) stores[graph.nodes[id].inputs[0]] = false;
  }
  for (int id = 0; id <= graph.output; ++id) {
    if (graph.nodes[id].is<op::Dropout>()) stores[id] = stores[graph.nodes[id].inputs[0]];
  }
  return stores;
}

std::vector<int> int8_convolutions(const Graph& graph, const Device& device) {
  std::vector<int> ids;
  if (!device.is_cpu() && (cuda_cannot_compile(graph) || has_sequences(graph))) return ids;
  const std::vector<bool> stores = cuda_stores_in_int8(graph);
  for (int id = 0; id <= graph.output; ++id) {
    const Node& node = graph.nodes[id];
    if (node.is<op::Conv>() && (device.is_cpu() || stores[node.inputs[0]])) ids.push_back(id);
  }
  return ids;
}

// A weight's gradient sums over the tokens.
bool multiplies_in_fp8(const Graph& graph, int id, Mode mode) {
  const Node& node = graph.nodes[id];
  if (!node.is<op::Linear>() || node.shape.size() != 3 || id == graph.output) return false;
  const Parameter& weight = graph.parameters[node.parameters[0]];
  return !weight.may_be_fresh && weight.shape[0] % kFp8Unit == 0 && weight.shape[1] % kFp8Unit == 0 &&
         (mode != Mode::kTrain || node.shape[0] * node.shape[1] % kFp8Unit == 0);
}

std::optional<Diagnostic> onnxruntime_lacks(const Graph& graph) {
  if (graph.new_tokens > 0) return cannot("onnxruntime", "generate");
  return beyond_nodes("onnxruntime", graph, onnxruntime_has);
}

std::optional<Diagnostic> torch_lacks(Precision precision, const Device& device) {
  switch (precision) {
    case Precision::kFp32: return std::nullopt;
    case Precision::kInt8: return Diagnostic{"the torch engine has no int8", "use --engine tuned"};
    case Precision::kFp8:
      if (device.is_cpu()) return Diagnostic{"fp8 is for GPUs", "use fp32 or bf16"};
      if (device.capability >= kAda) return std::nullopt;
      return Diagnostic{fmt::format("fp8 needs compute capability 8.9, and this GPU has {}.{}", device.capability / 10,
                                    device.capability % 10),
                        "use --precision amp"};
    case Precision::kFp16:
      if (device.is_cpu()) return Diagnostic{"fp16 is for GPUs", "use fp32 or bf16"};
      return std::nullopt;
    case Precision::kTf32:
      if (device.is_cpu()) return Diagnostic{"tf32 exists only on NVIDIA GPUs", "use fp32 or bf16"};
      break;
    case Precision::kAmp:
    case Precision::kBf16: break;
  }
  if (device.is_cpu() || device.capability >= kAmpere) return std::nullopt;
  return Diagnostic{fmt::format("{} needs compute capability 8.0, and this GPU has {}.{}", precision,
                                device.capability / 10, device.capability % 10),
                    "use fp16 or fp32"};
}

std::optional<Diagnostic> cuda_lacks(Precision precision, const Device& device) {
  return precision == Precision::kInt8 ? std::nullopt : torch_lacks(precision, device);
}

std::optional<Diagnostic> cpu_lacks(Precision precision, const Device& /*device*/) {
  switch (precision) {
    case Precision::kFp32:
    case Precision::kAmp:
    case Precision::kInt8:
    case Precision::kBf16: return std::nullopt;
    case Precision::kTf32:
    case Precision::kFp8:
    case Precision::kFp16: break;
  }
  return Diagnostic{fmt::format("the tuned engine has no {} on a CPU", precision), "use fp32 or bf16"};
}

std::optional<Diagnostic> onnxruntime_lacks(Precision precision, const Device& device) {
  switch (precision) {
    case Precision::kFp32: return std::nullopt;
    case Precision::kTf32:
      if (device.capability >= kAmpere) return std::nullopt;
      break;
    case Precision::kAmp:
    case Precision::kBf16:
    case Precision::kInt8:
    case Precision::kFp8:
    case Precision::kFp16: break;
  }
  return Diagnostic{fmt::format("the onnxruntime engine has no {} here", precision),
                    "use fp32, or export a file in that precision"};
}

}  // namespace gradmark
