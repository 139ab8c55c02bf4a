#pragma once

#include <ATen/core/Tensor.h>

#include "engines/training_state.h"

namespace gradmark::aten {

// Over a whole parameter's tensor, in any layout and on any device.
StatePiece whole_piece(int parameter, std::optional<int> slot, const at::Tensor& values);
// Gives `piece` its functions, over tensors that hold its values one after another.
StatePiece piece_over(StatePiece piece, const std::vector<at::Tensor>& segments);

// Of the generator that dropout on this device draws from. A state from another kind of device is left unused.
std::string generator_state(at::Device device);
void set_generator_state(at::Device device, const std::string& state);

}  // namespace gradmark::aten
