#include "engines/cpu/kernels/swiglu.h"
#include "engines/cpu/layers.h"
#include "engines/cpu/plan/parallel.h"

namespace gradmark::cpu {

// The SiLU is left to the product, and never stored.
void add_swiglu(Compiler& c, int id) {
  const Node& node = c.node(id);
  if (!node.is<op::Multiply>()) return;
  Plan& plan = c.plan;
  const std::array inputs{c.graph.input_of(node).inputs[0], node.inputs[1]};
  const Tensor gate = plan.as_blocked(c.values[inputs[0]]);
  const Tensor up = plan.as_blocked(c.values[inputs[1]]);
  const auto add_pass = [=, &plan, count = element_count(node.shape)](const Tensor& dy, const Tensor& up_gradient) {
    Tensor out = plan.temporary(gate.layout);
    plan.add({gate, up, out, dy, up_gradient}, [=, &plan] {
      const kernels::SwiGlu work{plan.data<float>(gate), plan.data<float>(up), plan.data<float>(out),
                                 plan.data<float>(dy), plan.data<float>(up_gradient)};
      parallel_ranges(count, [&](int64_t begin, int64_t end) { kernels::swiglu(work, begin, end); });
    });
    return out;
  };
  c.values[id] = add_pass({}, {});
  c.on_backward(id, [=, &c, &plan] {
    const Tensor up_gradient = plan.temporary(up.layout);
    c.contribute(inputs[0], add_pass(c.gradient(id), up_gradient));
    c.contribute(inputs[1], up_gradient);
  });
}

}  // namespace gradmark::cpu
