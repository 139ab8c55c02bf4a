#include <hwy/base.h>

#include "engines/cpu/layers.h"
#include "engines/cpu/plan/parallel.h"

// The nodes that values start from.
namespace gradmark::cpu {
namespace {

// [H][W][C] bytes to [C][H][W], which is what oneDNN's convolutions over few channels read.
template <class T>
void normalize_images(const Shape& shape, const std::vector<float>& table, const uint8_t* bytes, T* out) {
  const int64_t channels = shape[1];
  const int64_t pixels = shape[2] * shape[3];
  parallel_for(shape[0] * channels, [&](int64_t plane) {
    const int64_t channel = plane % channels;
    const uint8_t* from = bytes + (plane - channel) * pixels + channel;
    const float* values = &table[channel * 256];
    T* to = out + plane * pixels;
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      to[pixel] = hwy::ConvertScalarTo<T>(values[from[pixel * channels]]);
  });
}

}  // namespace

void add_normalize(Compiler& c, int id) {
  const Node& node = c.node(id);
  const auto& normalize = std::get<op::Normalize>(node.operation);
  std::vector<float> table;
  for (size_t channel = 0; channel < normalize.mean.size(); ++channel) {
    for (int byte = 0; byte < 256; ++byte) {
      table.push_back((static_cast<float>(byte) - normalize.mean[channel]) / normalize.deviation[channel]);
    }
  }
  const Tensor y = c.values[id] = c.plan.temporary(plain_layout(node.shape, c.plan.type()));
  c.plan.add({y},
             [&plan = c.plan, &ports = c.ports, port = c.graph.port_of(node.inputs[0]), shape = node.shape, table, y] {
               const auto* bytes = reinterpret_cast<const uint8_t*>((*ports.inputs)[port].data());
               if (plan.type() == Type::bf16) {
                 normalize_images(shape, table, bytes, plan.data<hwy::bfloat16_t>(y));
               } else {
                 normalize_images(shape, table, bytes, plan.data<float>(y));
               }
             });
}

void add_learned(Compiler& c, int id) {
  const Node& node = c.node(id);
  if (c.graph.parameters[node.parameters[0]].shape != node.shape) return add_repeated(c, id);
  const Parameters::Entry parameter = c.parameters.declare(node.parameters[0], plain_layout(node.shape));
  // Always a copy: later layers may write over a value.
  c.values[id] = c.plan.temporary(c.plan.blocked_layout(node.shape));
  c.plan.copy(parameter.value, c.values[id]);
  c.on_backward(id, [&c, id, parameter] { c.plan.copy(c.gradient(id), parameter.gradient); });
}

}  // namespace gradmark::cpu
