#include "common.cuh"

namespace gradmark::cuda::kernels {

// out [rows, C] = silu(gate) * up. With dy, `out` gets the gate's gradient instead, and up's is written too.
// Reads the gate, up and dy, and writes one or both.
template <int V>
__device__ __forceinline__ void swiglu(Tiling t, Tensor gate, Tensor up, Tensor dy, Tensor out, Tensor up_gradient) {
  const Share<V> share(t);
  const int c = share.channel;
  share.for_rows([&](int row) {
    Pack<V> gates = gate.load<V>(row, c);
    Pack<V> ups = up.load<V>(row, c);
    const Pack<V> gradient = dy.load<V>(row, c);
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      const float passes = logistic(gates[v]);
      const float silu = gates[v] * passes;
      gates[v] = ups[v] * (dy ? gradient[v] * (passes + silu * (1 - passes)) : silu);
      ups[v] = gradient[v] * silu;
    }
    out.store(row, c, gates);
    up_gradient.store(row, c, ups);
  });
}

}  // namespace gradmark::cuda::kernels
