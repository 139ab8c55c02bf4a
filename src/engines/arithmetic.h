#pragma once

#include <optional>
#include <string>

#include "engines/engine.h"

// Checks that an engine, in a precision and on a device, computes what it should.
namespace gradmark {

struct Deviation {
  std::string what;
  // Relative, in L2. It is infinite where the answer was not a number.
  double error = 0;
  double limit = 0;

  bool is_within_limit() const { return error <= limit; }
};

// One convolution, and in training its weights' gradient, against plain loops in fp64. It takes a moment.
Deviation check_convolution(const Engine& engine, EngineSettings settings);

// A small residual network against the torch engine in fp32 on the CPU: its output, or in training two updates.
Deviation check_network(const Engine& engine, EngineSettings settings);

}  // namespace gradmark
