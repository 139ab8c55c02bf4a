#include "engines/torch/state_pieces.h"

#include <ATen/Context.h>
#include <ATen/ops/from_blob.h>

namespace gradmark::aten {
namespace {

at::Generator generator_of(at::Device device) {
  return at::globalContext().defaultGenerator(device.is_cuda() ? device : at::Device(at::kCPU));
}

}  // namespace

StatePiece whole_piece(int parameter, std::optional<int> slot, const at::Tensor& values) {
  return piece_over({.parameter = parameter, .slot = slot, .count = values.numel()}, {values.detach()});
}

StatePiece piece_over(StatePiece piece, const std::vector<at::Tensor>& segments) {
  const auto copier = [&](bool to_host) {
    return [segments, to_host](std::span<float> host) {
      for (const at::Tensor& segment : segments) {
        const at::Tensor values = at::from_blob(host.data(), segment.sizes(), at::kFloat);
        to_host ? values.copy_(segment) : segment.copy_(values);
        host = host.subspan(segment.numel());
      }
    };
  };
  piece.read = copier(true);
  piece.write = copier(false);
  return piece;
}

std::string generator_state(at::Device device) {
  const at::Tensor state = generator_of(device).get_state();
  return {static_cast<const char*>(state.const_data_ptr()), state.nbytes()};
}

void set_generator_state(at::Device device, const std::string& state) {
  if (state.size() != generator_state(device).size()) return;
  generator_of(device).set_state(at::from_blob(const_cast<char*>(state.data()), {std::ssize(state)}, at::kByte));
}

}  // namespace gradmark::aten
