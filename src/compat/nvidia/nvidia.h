#pragma once

#include <memory>

#include "compat/front_end.h"

// main.py of NVIDIA's ResNet-50 v1.5 for TensorFlow.
namespace gradmark::nvidia {

const FlagTable& flag_table();

// A run's length as main.py counts it, warm-up included.
struct Length {
  int64_t steps = 0;
  int64_t steps_per_epoch = 0;
};

struct Plan {
  Translation translation;
  // For each command.
  std::vector<Length> lengths;
};

// For a job of that many ranks. Throws InputError.
Plan translate(const Flags& flags, int ranks);

// It also writes log.json, so only node 0 has one. Throws InputError.
std::unique_ptr<Narrator> narrator(const Flags& flags, std::vector<Length> lengths);

}  // namespace gradmark::nvidia
