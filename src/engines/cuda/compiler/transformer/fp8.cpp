#include "engines/cuda/compiler/transformer/layers.h"

namespace gradmark::cuda {

InFp8 add_fp8(Compiler& c, const Tensor& x, DType type, bool wants_values, bool wants_turned) {
  const Tensor largest = c.plan.temporary(DType::kFp32, 1, 1);
  c.clear(largest);
  c.plan.add(launch("largest_magnitude", c.plan.grid(x), {x, largest}));

  const auto rows = static_cast<int>(x.rows);
  const InFp8 rounded{wants_values ? c.plan.temporary(type, rows, x.channels) : Tensor(),
                      wants_turned ? c.plan.temporary(type, x.channels, rows) : Tensor(), c.plan.like(largest)};
  const auto squares = [](int size) { return (size + kernels::kFp8Tile - 1) / kernels::kFp8Tile; };
  const kernels::Tiling tiling{rows, x.channels, /*lanes=*/8, /*block_rows=*/32, squares(x.channels), squares(rows)};
  c.plan.add(launch("to_fp8", {tiling, /*width=*/8}, {x, largest, rounded.scale, rounded.values, rounded.turned},
                    type == DType::kE5m2 ? 1 : 0));
  return rounded;
}

}  // namespace gradmark::cuda
