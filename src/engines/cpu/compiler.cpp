#include "engines/cpu/compiler.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/math/random.h"
#include "base/overloaded.h"
#include "engines/cpu/layers.h"

namespace gradmark::cpu {
namespace {

void add_chain(Compiler& c, FusionGroup group) {
  const bool is_one_action = group.head < 0 || !c.training || (group.norm < 0 && group.residual < 0);
  c.plan.mark(Phase::kForward, is_one_action ? group.nodes : std::vector{group.head});
  if (group.head >= 0 && !c.training) return add_folded(c, group);
  if (group.head >= 0) {
    add_trainable(c, group.head, is_one_action ? group.output : group.head);
    if (is_one_action) return;
    group.input = group.head;
    c.plan.mark(Phase::kForward, {group.nodes.begin() + 1, group.nodes.end()});
  }
  if (group.norm >= 0) return add_batch_norm(c, group);
  add_sum_and_relu(c, group);
}

void add_group(Compiler& c, const FusionGroup& group) {
  const int id = group.head;
  if (id < 0 || c.node(id).is<op::Conv, op::Linear>()) return add_chain(c, group);
  c.plan.mark(Phase::kForward, group.nodes);
  if (is_in_swiglu(c.graph, id)) return add_swiglu(c, id);
  const Operation& operation = c.node(id).operation;
  std::visit(
      Overloaded{
          [&](const op::Normalize&) { add_normalize(c, id); }, [&](const op::Learned&) { add_learned(c, id); },
          [&](const op::Embedding&) { add_embedding(c, id); }, [&](const op::Positions&) { add_repeated(c, id); },
          [&](const op::LayerNorm& norm) { norm.rms ? add_rms_norm(c, id) : add_layer_norm(c, id); },
          [&](const op::Attention&) { add_attention(c, id); }, [&](const op::Transpose&) { add_transpose(c, id); },
          [&](op::Summarize) { add_one_position(c, id); }, [&](op::Activation) { add_activation(c, id); },
          [&](const op::Dropout&) { add_dropout(c, id); }, [&](const op::Multiply&) { add_channel_scale(c, id); },
          [&](const op::Concat&) { add_concat(c, id); }, [&](const op::Reshape&) { add_reshape(c, id); },
          [&](const OneOf<op::CrossEntropy, op::Dot> auto&) { add_loss(c, id); },
          [&](const OneOf<op::MaxPool, op::AveragePool, op::GlobalAveragePool> auto&) { add_pooling(c, id); },
          // Chains were taken above, and the catalogue has refused the others.
          [&](const OneOf<op::Input, op::Conv, op::Linear, op::BatchNorm, op::Add, op::Relu, op::OneHot, op::Lstm,
                          op::BinaryCrossEntropy, op::MultiBox, op::Experts> auto&) {
            throw Error(kind_of(operation) + " cannot be compiled by itself");
          }},
      operation);
}

// With peers, each bucket of gradients starts its all-reduce as soon as it is complete.
void add_backward_pass(Compiler& c) {
  Collectives* peers = c.settings.peers;
  const size_t bytes = c.parameters.bytes();
  const size_t unsent = c.tape.rewind(
      bytes, peers != nullptr ? bucket_bytes(bytes) : SIZE_MAX,
      [&](size_t begin, size_t end) { c.parameters.add_exchange(*peers, begin, end); },
      [&](const Tape::Entry& layer) {
        c.plan.mark(Phase::kBackward, layer.nodes);
        layer.append();
      });
  if (peers == nullptr) return;
  c.plan.mark(Phase::kExchange, {});
  if (unsent > 0) c.parameters.add_exchange(*peers, 0, unsent);
  c.parameters.add_wait();
  c.parameters.broadcast_from_first(*peers);
}

}  // namespace

std::shared_ptr<const uint64_t> Compiler::step_key(int id) {
  auto key = std::make_shared<uint64_t>(Random{settings.seed, static_cast<uint64_t>(id)}.next());
  plan.add({}, [key] { *key = Random{*key}.next(); });
  return ports.keys.emplace_back(key);
}

void Compiler::on_backward(int id, std::function<void()> backward) {
  if (training && node(id).needs_gradient) tape.record({std::move(backward), parameters.bytes(), plan.marked_nodes()});
}

void Compiler::contribute(int id, const Tensor& term) {
  if (node(id).needs_gradient) terms[id].push_back(plan.as_blocked(term));
  gated[id] = false;
}

std::vector<Tensor> Compiler::gradient_terms(int id, size_t most) {
  std::vector<Tensor> parts = std::exchange(terms[id], {});
  while (parts.size() > most) {
    parts.front() = pointwise(plan, parts.front(), {.addend = parts.back()});
    parts.pop_back();
  }
  return parts;
}

Tensor Compiler::gradient_past_relu(int id) {
  if (gated[id]) return gradient(id);
  std::vector<Tensor> parts = gradient_terms(id, 2);
  parts.resize(2);
  return pointwise(plan, parts[0], {.addend = parts[1], .gate = plan.as_blocked(values[id])});
}

bool Compiler::is_term(const Tensor& tensor) const {
  return std::ranges::any_of(terms | std::views::join,
                             [&](const Tensor& term) { return term.buffer.id == tensor.buffer.id; });
}

Tensor compile(Compiler& c) {
  const std::vector<FusionGroup> groups = fuse(c.graph, c.training ? c.graph.loss : c.graph.output);
  const auto count_reads = [&](const FusionGroup& group, int change) {
    for (const int member : group.nodes) {
      for (const int id : c.node(member).inputs) c.readers_left[id] += change;
    }
  };
  for (const FusionGroup& group : groups) count_reads(group, 1);
  for (const FusionGroup& group : groups) {
    if (c.settings.precision != Precision::kInt8 || !add_in_int8(c, group)) add_group(c, group);
    count_reads(group, -1);
  }
  dequantize(c, c.graph.output);
  Tensor output;
  if (!c.training || c.settings.keeps_output) {
    output = c.plan.persistent(plain_layout(c.node(c.graph.output).shape));
    c.plan.copy(c.values[c.graph.output], output);
  }
  if (c.training) {
    add_backward_pass(c);
    c.plan.mark(Phase::kUpdate, {});
    c.parameters.add_update(c.settings.optimizer, c.ports.outcome);
  }
  c.autotuner.finish();
  return output;
}

}  // namespace gradmark::cpu
