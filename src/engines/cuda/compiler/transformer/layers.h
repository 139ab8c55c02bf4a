#pragma once

#include "engines/cuda/compiler/layers.h"

namespace gradmark::cuda {

// linear.cpp. The first of the layers that read one input does them all in one product.
void add_linear(Compiler& c, int id);
// cuBLAS is several times slower on a vocabulary such as GPT-2's 50,257, so a table gets rows of zeros.
int64_t padded_rows(int64_t rows);

// fp8.cpp. Appends the rounding of a dense matrix, into those of the two forms that are wanted.
struct InFp8 {
  Tensor values, turned, scale;
};
InFp8 add_fp8(Compiler& c, const Tensor& x, DType type, bool wants_values, bool wants_turned);

// layer_norm.cpp. A norm also does the residual's add before it, and the dropout before that.
bool is_left_to_norm(const Compiler& c, int id);
void add_layer_norm(Compiler& c, int id);

// attention.cpp
void add_attention(Compiler& c, int id);

// activations.cpp. The second is for the product.
void add_gelu(Compiler& c, int id);
void add_swiglu(Compiler& c, int id);

// tables.cpp. For op::Embedding, op::Positions, and the op::Learned token that each sample gets.
void add_table(Compiler& c, int id);

}  // namespace gradmark::cuda
