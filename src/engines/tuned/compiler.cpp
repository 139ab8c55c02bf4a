#include "engines/tuned/compiler.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "engines/tuned/layers.h"

namespace gradmark::tuned {
namespace {

void add_chain(Compiler& c, Group group) {
  c.plan.mark(Phase::kForward, group.head >= 0 && c.training ? std::vector{group.head} : group.nodes);
  if (group.head >= 0 && !c.training) {
    return suits_winograd(c, group.head) ? add_fused_winograd(c, group) : add_fused_convolution(c, group);
  }
  if (group.head >= 0) {
    add_convolution(c, group.head);
    if (group.output == group.head) return;
    group.input = group.head;
    c.plan.mark(Phase::kForward, {group.nodes.begin() + 1, group.nodes.end()});
  }
  if (group.norm >= 0) return add_batch_norm(c, group);
  add_sum_and_relu(c, group);
}

void add_group(Compiler& c, const Group& group) {
  if (group.head < 0 || c.node(group.head).is<op::Conv>()) return add_chain(c, group);
  c.plan.mark(Phase::kForward, group.nodes);
  const Node& node = c.node(group.head);
  if (node.is<op::Normalize>()) return add_normalize(c, group.head);
  if (node.is<op::Learned>()) return add_learned(c, group.head);
  if (node.is<op::Linear>()) return add_linear(c, group.head);
  if (node.is<op::Activation>()) return add_activation(c, group.head);
  if (node.is<op::Dropout>()) return add_dropout(c, group.head);
  if (node.is<op::Multiply>()) return add_excitation(c, group.head);
  if (node.is<op::Concat>()) return add_concat(c, group.head);
  if (node.is<op::Reshape>()) return add_reshape(c, group.head);
  if (node.is_loss()) return add_loss(c, group.head);
  add_pooling(c, group.head);
}

// With peers, each bucket of gradients starts its all-reduce as soon as it is complete.
void add_backward_pass(Compiler& c) {
  Collectives* peers = c.settings.peers;
  size_t unsent = c.parameters.bytes();
  for (const Compiler::Backward& backward : c.tape | std::views::reverse) {
    if (peers != nullptr && unsent - backward.parameters_end >= bucket_bytes(c.parameters.bytes())) {
      c.parameters.add_exchange(*peers, backward.parameters_end, unsent);
      unsent = backward.parameters_end;
    }
    c.plan.mark(Phase::kBackward, backward.nodes);
    backward.append();
  }
  if (peers == nullptr) return;
  c.plan.mark(Phase::kExchange, {});
  if (unsent > 0) c.parameters.add_exchange(*peers, 0, unsent);
  c.plan.add({}, [peers] { peers->finish_sums(); });
  c.parameters.broadcast_from_first(*peers);
}

}  // namespace

size_t Compiler::port_of(int id) const { return std::ranges::find(graph.inputs, id) - graph.inputs.begin(); }

void Compiler::on_backward(int id, std::function<void()> backward) {
  if (training && node(id).needs_gradient)
    tape.push_back({std::move(backward), parameters.bytes(), plan.marked_nodes()});
}

void Compiler::contribute(int id, const Tensor& term) {
  if (node(id).needs_gradient) terms[id].push_back(plan.as_blocked(term));
}

std::vector<Tensor> Compiler::gradient_terms(int id, size_t most) {
  std::vector<Tensor> parts = std::exchange(terms[id], {});
  while (parts.size() > most) {
    parts.front() = pointwise(plan, parts.front(), {.addend = parts.back()});
    parts.pop_back();
  }
  return parts;
}

Tensor compile(Compiler& c) {
  const std::vector<Group> groups = fuse(c.graph, c.training ? c.graph.loss : c.graph.output);
  const auto count_reads = [&](const Group& group, int change) {
    for (const int member : group.nodes) {
      for (const int id : c.node(member).inputs) c.readers_left[id] += change;
    }
  };
  for (const Group& group : groups) count_reads(group, 1);
  for (const Group& group : groups) {
    add_group(c, group);
    count_reads(group, -1);
  }
  Tensor output = c.plan.persistent(plain_layout(c.node(c.graph.output).shape));
  c.plan.copy(c.values[c.graph.output], output);
  if (c.training) {
    add_backward_pass(c);
    c.plan.mark(Phase::kUpdate, {});
    c.parameters.add_update(c.settings.optimizer, c.ports.outcome);
  }
  return output;
}

}  // namespace gradmark::tuned
