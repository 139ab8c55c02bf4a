#include "engines/cpu/kernels/attention.h"
#include "base/math/random.h"
#include "engines/cpu/head_spreader.h"
#include "engines/cpu/layers.h"
#include "engines/cpu/plan/parallel.h"
#include "graph/rotary.h"

namespace gradmark::cpu {
namespace {

// Finds each head of each sequence in queries, keys and values, which are three tensors or one.
struct Heads {
  const Plan* plan;
  op::Attention attention;
  Shape shape;
  std::vector<Tensor> in;
  std::shared_ptr<const uint64_t> key;

  int64_t count() const { return shape[0] * attention.heads; }
  int64_t in_stride() const { return in.size() == 1 ? 3 * shape[2] : shape[2]; }
  int64_t offset(int64_t index, int64_t stride) const {
    return index / attention.heads * shape[1] * stride + index % attention.heads * (shape[2] / attention.heads);
  }

  template <class Float>
  kernels::Projections<Float> within(const std::vector<Tensor>& tensors, int64_t index) const {
    const auto part = [&](int i) {
      Float* start = tensors.size() == 1 ? plan->data<Float>(tensors[0]) + i * shape[2] : plan->data<Float>(tensors[i]);
      return start + offset(index, in_stride());
    };
    return {part(0), part(1), part(2)};
  }

  kernels::Head operator[](int64_t index) const {
    return {.length = shape[1],
            .size = shape[2] / attention.heads,
            .in_stride = in_stride(),
            .out_stride = shape[2],
            .causal = attention.causal,
            .dropout = attention.dropout,
            .key = Random{*key, static_cast<uint64_t>(index)}.next(),
            .in = within<const float>(in, index),
            .window = attention.window};
  }
};

std::vector<Tensor> joined(std::vector<Tensor> some, const std::vector<Tensor>& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

}  // namespace

void add_attention(Compiler& c, int id) {
  Plan& plan = c.plan;
  const Node& node = c.node(id);
  Heads heads{&plan, std::get<op::Attention>(node.operation), node.shape, {}, c.step_key(id)};
  if (!c.training) heads.attention.dropout = 0;
  const op::Attention& attention = heads.attention;
  auto& table = c.rotary_tables[{attention.frequencies, node.shape[1]}];
  if (!table && !attention.frequencies.empty())
    table = std::make_shared<const std::vector<float>>(rotary_table(attention, node.shape[1]));
  std::vector<HeadSpreader> spreaders;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    spreaders.emplace_back(plan, node.shape, attention.heads, i == 0 ? attention.heads : attention.key_heads,
                           i < 2 ? table : nullptr);
    heads.in.push_back(spreaders[i].forward(plan.as_blocked(c.values[node.inputs[i]])));
  }
  const int64_t room = kernels::attention_scratch_size(node.shape[1]);
  const Scratch scratch(plan, room);
  const Tensor y = c.values[id] = plan.temporary(plain_layout(node.shape));
  plan.add(joined(heads.in, {y, scratch.tensor()}), [=, &plan, blocks = kernels::query_blocks(node.shape[1])] {
    parallel_pieces(heads.count() * blocks, [&](int64_t piece) {
      const int64_t head = piece / blocks;
      kernels::attend(heads[head], piece % blocks, plan.data<float>(y) + heads.offset(head, heads.shape[2]),
                      scratch.own());
    });
  });

  c.on_backward(id, [=, &c, &plan] {
    const Tensor dy = c.gradient(id);
    std::vector<Tensor> gradients(heads.in.size());
    for (Tensor& gradient : gradients) gradient = plan.temporary(heads.in[0].layout);
    const Scratch again(plan, room);
    plan.add(joined(joined(heads.in, gradients), {dy, again.tensor()}), [=, &plan] {
      parallel_pieces(heads.count(), [&](int64_t head) {
        kernels::attention_gradients(heads[head], plan.data<float>(dy) + heads.offset(head, heads.shape[2]),
                                     heads.within<float>(gradients, head), again.own());
      });
    });
    for (size_t i = 0; i < gradients.size(); ++i)
      c.contribute(c.node(id).inputs[i], spreaders[i].backward(gradients[i]));
  });
}

}  // namespace gradmark::cpu
