#include "models/fingerprint.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <climits>
#include <utility>

#include "base/error.h"
#include "base/math/random.h"
#include "base/overloaded.h"

namespace gradmark {
namespace {

// What changes an operation's work, and shows in no shape.
std::string attributes_of(const Operation& operation) {
  return std::visit(
      Overloaded{[](const op::Conv& conv) { return fmt::format("{} {}", conv.stride, conv.groups); },
                 [](const op::MaxPool& pool) { return fmt::format("{} {}", pool.kernel, pool.stride); },
                 [](const op::Activation& kind) { return std::to_string(static_cast<int>(kind)); },
                 [](const op::LayerNorm& norm) { return fmt::format("{}", norm.rms); },
                 [](const op::Experts& experts) { return fmt::format("{} {}", experts.chosen, experts.renormalizes); },
                 [](const op::AveragePool& pool) { return fmt::format("{} {}", pool.kernel, pool.counts_padding); },
                 [](const op::Summarize& how) { return std::to_string(static_cast<int>(how)); },

                 [](const op::Attention& a) {
                   return fmt::format("{} {} {} {}", a.heads, a.key_heads, a.causal, a.frequencies.size()) +
                          (a.window > 0 ? fmt::format(" {}", a.window) : "");
                 },
                 [](const auto& /*other*/) { return std::string(); }},
      operation);
}

// The usual prompt may be longer than a small model's context. That is no part of its architecture, unless it has a
// table of positions.
Graph usual_graph_of(Model model) {
  ModelSize size = model.usual_size(Mode::kInfer, model.only_batch.value_or(1));
  const int longest = std::exchange(model.longest_sequence, INT_MAX);
  try {
    return model.build(size);
  } catch (const Error&) {
    if (size.sequence_length <= longest) throw;
    size.sequence_length = longest;
    return model.build(size);
  }
}

}  // namespace

std::string fingerprint_of(const Model& model) {
  const Graph graph = usual_graph_of(model);
  if (const auto* file = graph.onnx_file()) return fmt::format("{:016x}", file->digest);
  uint64_t digest = 0;
  for (const Node& node : graph.nodes) {
    digest = digest_of(fmt::format("{} {} {} {} {};", kind_of(node.operation), attributes_of(node.operation),
                                   node.inputs, node.parameters, node.shape),
                       digest);
  }
  if (const Handwritten* loops = graph.handwritten()) {
    std::vector<int> all(graph.parameters.size());
    std::iota(all.begin(), all.end(), 0);
    digest = digest_of(
        fmt::format("model {} {} {} {};", static_cast<int>(loops->kind), graph.inputs, all, loops->output), digest);
  }
  for (const Parameter& parameter : graph.parameters) digest = digest_of(to_string(parameter.shape), digest);
  return fmt::format("{:016x}", digest);
}

}  // namespace gradmark
