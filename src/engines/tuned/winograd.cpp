#include "engines/tuned/kernels/winograd.h"

#include <omp.h>

#include "engines/tuned/layers.h"
#include "engines/tuned/parallel.h"

namespace gradmark::tuned {
namespace {

using kernels::divide_up;

kernels::WinogradShape shape_of(const Compiler& c, int id) {
  const Node& node = c.node(id);
  const Shape& x = c.graph.input_of(node).shape;
  return {x[0], x[1], node.shape[1], x[2], x[3], std::get<op::Conv>(node.operation).padding, c.plan.block()};
}

// The pieces of work: runs of tiles and, if those are too few for the threads, parts of the output channels.
struct Pieces {
  int64_t runs;
  int64_t parts;
};

Pieces divide(const kernels::WinogradShape& shape, int threads) {
  // Short runs stay in cache, but each reads all the weights, so large weights call for long ones.
  const int64_t longest = shape.in_channels * shape.out_channels <= 64L * 64 ? 24 : 66;
  const int64_t runs = divide_up(shape.tiles(), longest);
  if (runs >= threads) return {std::min(shape.tiles(), kernels::round_up(runs, threads)), 1};
  return {runs, std::min(shape.panels(), threads / runs)};
}

kernels::Interval share(int64_t count, int64_t index, int64_t shares) {
  return {count * index / shares, count * (index + 1) / shares};
}

}  // namespace

bool suits_winograd(const Compiler& c, int id) {
  const auto& conv = std::get<op::Conv>(c.node(id).operation);
  if (c.plan.type() != Type::f32 || conv.window() != Shape{3, 3} || conv.stride != 1 || conv.groups != 1) return false;
  // With few channels the transforms cost more than is saved, and with few tiles so does reading 4 times the weights.
  const kernels::WinogradShape shape = shape_of(c, id);
  return std::min(shape.in_channels, shape.out_channels) >= 32 && shape.tiles() >= 16 &&
         shape.out_height() * shape.out_width() >= 8 * shape.tiles_down() * shape.tiles_across();
}

void add_fused_winograd(Compiler& c, const Group& group) {
  Plan& plan = c.plan;
  const kernels::WinogradShape shape = shape_of(c, group.head);
  const Tensor weight = plan.persistent(plain_layout({shape.transformed_weights_size()}));
  const Tensor bias = plan.persistent(plain_layout({kernels::round_up(shape.out_channels, shape.block)}));
  plan.on_allocation([&c, group, shape, weight, bias] {
    const ConvolutionWeights folded = fold_convolution(c.graph, c.weights, group);
    kernels::transform_weights(shape, folded.weights, c.plan.data<float>(weight));
    std::ranges::copy(folded.biases, c.plan.data<float>(bias));
  });

  const Pieces pieces = divide(shape, plan.threads());
  const int64_t each = shape.scratch_size(divide_up(shape.tiles(), pieces.runs));
  const Tensor x = plan.as_blocked(c.values[group.input]);
  const Tensor residual = group.residual >= 0 ? plan.as_blocked(c.values[group.residual]) : Tensor();
  const Tensor scratch = plan.temporary(plain_layout({plan.threads(), each}));
  const Tensor y = c.values[group.output] = plan.temporary(plan.blocked_layout(c.node(group.head).shape));
  plan.add({x, residual, scratch, y}, [=, &plan] {
    const kernels::Winograd work{.shape = shape,
                                 .x = plan.data<float>(x),
                                 .transformed_weights = plan.data<float>(weight),
                                 .bias = plan.data<float>(bias),
                                 .residual = plan.data<float>(residual),
                                 .relu = group.relu,
                                 .y = plan.data<float>(y)};
    parallel_for(pieces.runs * pieces.parts, [&](int64_t piece) {
      kernels::winograd(work, share(shape.tiles(), piece / pieces.parts, pieces.runs),
                        share(shape.panels(), piece % pieces.parts, pieces.parts),
                        plan.data<float>(scratch) + omp_get_thread_num() * each);
    });
  });
}

}  // namespace gradmark::tuned
