#pragma once

#include <optional>
#include <string>

#include "machine/gpu.h"

namespace gradmark {

// The least that a figure may be.
struct Floor {
  double value = 0;
  // Who published it, or how it was derived.
  std::string source;

  bool operator==(const Floor&) const = default;
};

// The names of an acceptance test's figures. The others are those of the collectives.
constexpr const char* kProducts = "products";
constexpr const char* kMemoryBandwidth = "memory bandwidth";
constexpr const char* kHostCopies = "host copies";
constexpr const char* kPairs = "pairs";
// Follows the name of a collective, or kPairs.
constexpr const char* kAcrossNodes = " across nodes";

struct FloorQuestion {
  std::string figure;
  Gpu gpu;
  // Under load.
  std::optional<int> pcie_width;
  // The GPUs of one node that take part.
  int ranks = 1;
};

// From floors.yaml.
std::optional<Floor> built_in_floor(const FloorQuestion& question);

}  // namespace gradmark
