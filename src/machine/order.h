#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "machine/gpu.h"

namespace gradmark {

// What --expect says was ordered: "8xH100 SXM", "8 x A100 80GB", or with the nodes, "16x8xH200".
struct Order {
  std::optional<int> nodes;
  // In each node.
  int gpus = 0;
  // As it was typed, such as "H100 SXM".
  std::string model;

  // Whether a GPU's name is that of the model. The driver calls an H100 SXM "NVIDIA H100 80GB HBM3".
  bool is_model(std::string_view name) const;
  // The size that the order names, if it names one.
  std::optional<double> gibibytes() const;
};

// Throws InputError that names `option`.
Order parse_order(std::string_view option, std::string_view text);

}  // namespace gradmark
