#pragma once

#include <cmath>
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

// In L2. No expected value counts as smaller than the root of `least_square`.
template <class Expected>
double relative_error(std::span<const float> got, const std::vector<Expected>& expected, double least_square = 0) {
  if (got.size() != expected.size()) return INFINITY;
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double exact = expected[i];
    error += (got[i] - exact) * (got[i] - exact);
    size += exact * exact;
  }
  size = std::max({size, least_square * static_cast<double>(expected.size()), 1e-30});
  return std::isfinite(error) ? std::sqrt(error / size) : INFINITY;
}

// One convolution, and in training its weights' gradient, against plain loops in fp64. It takes a moment.
Deviation check_convolution(const Engine& engine, EngineSettings settings);

// A small residual network against the torch engine in fp32 on the CPU: its output, or in training two updates.
Deviation check_network(const Engine& engine, EngineSettings settings);

}  // namespace gradmark
