#include "engines/cuda/compiler/transformer/layers.h"

namespace gradmark::cuda {
namespace {

// The nodes of norm(stream + dropout(branch)). Without an add, the stream is the norm's input.
struct NormedSum {
  int norm = -1;
  int stream = -1;
  int add = -1;
  int branch = -1;
  int dropout = -1;
};

NormedSum normed_sum_at(const Compiler& c, int id) {
  const int input = c.node(id).inputs[0];
  if (!is_left_to_norm(c, input) || c.readers[input][0] != id) return {.norm = id, .stream = input};
  const std::vector<int>& terms = c.node(input).inputs;
  if (!is_left_to_norm(c, terms[0]) || !c.node(terms[0]).is<op::Dropout>()) return {id, terms[1], input, terms[0]};
  return {id, terms[1], input, c.node(terms[0]).inputs[0], terms[0]};
}

}  // namespace

bool is_left_to_norm(const Compiler& c, int id) {
  if (id == c.graph.output || c.readers[id].empty()) return false;
  const Node& first = c.node(c.readers[id][0]);
  if (c.node(id).is<op::Dropout>()) {
    return c.training && c.readers[id].size() == 1 && first.is<op::Add>() && first.inputs[0] == id &&
           is_left_to_norm(c, c.readers[id][0]);
  }
  return c.node(id).is<op::Add>() && first.is<op::LayerNorm>() && std::get<op::LayerNorm>(first.operation).heads == 1;
}

void add_layer_norm(Compiler& c, int id) {
  const Node& node = c.node(id);
  const auto& norm = std::get<op::LayerNorm>(node.operation);
  const NormedSum nodes = normed_sum_at(c, id);
  std::vector<int> all{nodes.dropout, nodes.add, id};
  std::erase(all, -1);
  c.plan.mark(Phase::kForward, all);

  const Grid grid = c.plan.row_grid(rows_of(node.shape) * norm.heads, channels_of(node.shape) / norm.heads);
  const int width = grid.tiling.channels;
  const Trained gain = c.stacked({node.parameters[0]}, 1, width);
  const Trained bias = norm.rms ? Trained() : c.stacked({node.parameters[1]}, 1, width);
  const kernels::LayerNorm constants{norm.epsilon, norm.rms ? 1 : 0, norm.heads};
  const kernels::Dropout drop = nodes.dropout >= 0 ? dropout_of(c, nodes.dropout) : kernels::Dropout();
  const bool adds = nodes.add >= 0;
  const Tensor stream = c.widest(nodes.stream);
  const Tensor sum = adds ? c.output_for(nodes.add) : Tensor();
  const Tensor statistics = c.training ? c.plan.temporary(DType::kFp32, grid.tiling.rows, 2) : Tensor();
  Tensor wide;
  if (std::ranges::any_of(c.readers[id], [&](int reader) { return c.type_of(reader) != c.type; }))
    wide = c.wide_values[id] = c.matrix_for(id, DType::kFp32);
  c.plan.add(launch("layer_norm", grid,
                    {c.state, stream, adds ? c.widest(nodes.branch) : Tensor(), gain.value, bias.value, sum,
                     c.output_for(id), wide, statistics},
                    constants, drop));

  c.on_backward(id, [=, &c] {
    const std::vector<Tensor> dy = c.gradient_terms(id, 2);
    // The sum's other readers come after the norm, so they have all given theirs.
    const Tensor later = adds ? c.gradient(nodes.add) : Tensor();
    const Tensor dx = adds ? c.plan.like(sum) : c.gradient_for(nodes.stream);
    const bool is_branchs_own = adds && (nodes.dropout >= 0 || c.type_of(nodes.branch) != dx.type);
    const Tensor branch_gradient = is_branchs_own ? c.gradient_for(nodes.branch) : Tensor();
    const int slots = grid.tiling.chunks * grid.tiling.block_rows;
    const Tensor gain_sums = c.plan.temporary(DType::kFp32, slots, width);
    const Tensor bias_sums = bias.gradient ? c.plan.like(gain_sums) : Tensor();
    c.plan.add(launch("layer_norm_backward", grid,
                      {c.state, dy[0], dy[1], later, adds ? sum : stream, gain.value, statistics, dx, branch_gradient,
                       gain_sums, bias_sums},
                      constants, drop));
    c.plan.add(launch("column_sums", totals_of(slots, width), {gain_sums, gain.gradient}));
    if (bias_sums) c.plan.add(launch("column_sums", totals_of(slots, width), {bias_sums, bias.gradient}));
    c.contribute(nodes.stream, dx);
    if (adds) c.contribute(nodes.branch, is_branchs_own ? branch_gradient : dx);
  });
}

}  // namespace gradmark::cuda
