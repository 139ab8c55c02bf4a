#include <cstring>

#include "engines/cpu/layers.h"
#include "engines/cpu/plan/parallel.h"

// The nodes that read rows of a learned table.
namespace gradmark::cpu {

void add_embedding(Compiler& c, int id) {
  Plan& plan = c.plan;
  const Node& node = c.node(id);
  const int index = node.parameters[0];
  const Parameters::Entry table = c.parameters.declare(index, plain_layout(c.graph.parameters[index].shape));
  const int64_t width = node.shape.back();
  const int64_t rows = element_count(node.shape) / width;
  const auto tokens = [&ports = c.ports, port = c.graph.port_of(node.inputs[0])] {
    return reinterpret_cast<const int64_t*>((*ports.inputs)[port].data());
  };
  const Tensor y = c.values[id] = plan.temporary(plain_layout(node.shape));
  plan.add({y}, [=, &plan] {
    parallel_for(rows, [&](int64_t row) {
      std::copy_n(plan.data<float>(table.value) + tokens()[row] * width, width, plan.data<float>(y) + row * width);
    });
  });

  c.on_backward(id, [=, &c, &plan] {
    const Tensor dy = plan.as(c.gradient(id), y.layout);
    // A later layer with the same weights has left its gradient there.
    if (!c.written[index]) plan.clear(table.gradient);
    c.written[index] = true;
    plan.add({dy}, [=, &plan] {
      // By columns, since a token may come twice.
      parallel_for(plan.threads(), [&](int64_t piece) {
        const kernels::Interval columns =
            kernels::Interval{0, width}.share(piece, plan.threads(), kernels::kLargestBlock);
        for (int64_t row = 0; row < rows; ++row) {
          float* sums = plan.data<float>(table.gradient) + tokens()[row] * width + columns.begin;
          std::transform(sums, sums + columns.size(), plan.data<float>(dy) + row * width + columns.begin, sums,
                         std::plus());
        }
      });
    });
  });
}

void add_repeated(Compiler& c, int id) {
  Plan& plan = c.plan;
  const Node& node = c.node(id);
  const Parameters::Entry table =
      c.parameters.declare(node.parameters[0], plain_layout(c.graph.parameters[node.parameters[0]].shape));
  const kernels::Matrix samples{node.shape[0], element_count(node.shape) / node.shape[0]};
  const Tensor y = c.values[id] = plan.temporary(plain_layout(node.shape));
  const Tensor x = node.inputs.empty() ? Tensor() : plan.as(c.values[node.inputs[0]], y.layout);
  plan.add({x, y}, [=, &plan] {
    const float* values = plan.data<float>(table.value);
    parallel_for(samples.rows, [&](int64_t sample) {
      float* to = plan.data<float>(y) + sample * samples.columns;
      std::copy_n(values, samples.columns, to);
      if (x) std::transform(to, to + samples.columns, plan.data<float>(x) + sample * samples.columns, to, std::plus());
    });
  });

  c.on_backward(id, [=, &c, &plan] {
    const Tensor dy = plan.as(c.gradient(id), y.layout);
    add_column_sums(plan, samples, dy, table.gradient);
    if (x) c.contribute(c.node(id).inputs[0], dy);
  });
}

}  // namespace gradmark::cpu
