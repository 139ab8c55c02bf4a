#include "engines/cuda/compiler/transformer/layers.h"

namespace gradmark::cuda {

void add_table(Compiler& c, int id) {
  const Node& node = c.node(id);
  const int index = node.parameters[0];
  const Tensor y = c.output_for(id);
  const int64_t rows = element_count(c.graph.parameters[index].shape) / y.channels;
  const bool is_indexed = node.is<op::Embedding>();
  const Trained table = c.stacked({index}, is_indexed ? padded_rows(rows) : rows, y.channels);
  const Tensor indices = is_indexed ? c.input(node.inputs[0], y.rows, 1) : Tensor();
  const int addend = node.is<op::Positions>() ? node.inputs[0] : -1;
  const auto period = static_cast<int>(node.is<op::Learned>() ? rows : node.shape[1]);
  c.plan.add(launch("embedding", c.plan.grid(y), {indices, table.value, addend >= 0 ? c.widest(addend) : Tensor(), y},
                    period));

  c.on_backward(id, [=, &c] {
    const Tensor dy = c.gradient(id);
    // A head with the same weights has left its gradient there.
    if (!c.written[index]) c.clear(table.gradient);
    c.written[index] = true;
    // One value a thread, so that a warp's atomic sums go to neighbouring addresses.
    c.plan.add(launch("embedding_backward", c.plan.grid(dy.rows, dy.channels, /*width=*/1),
                      {indices, dy, table.gradient}, period));
    if (addend >= 0) c.contribute(addend, dy);
  });
}

}  // namespace gradmark::cuda
