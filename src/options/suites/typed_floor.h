#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gradmark {

// A floor as a suite file has it: "2,500", "2500 images/s", "400 GB/s", "180 Gbit/s" or "650 TFLOP/s".
struct TypedFloor {
  double value = 0;
  // "B/s", "FLOP/s", another as it was typed, or nothing.
  std::string unit;

  // Throws InputError that names `key` if a figure in that unit cannot be held against it.
  void check_unit(std::string_view key, std::string_view wanted) const;
};

// Throws InputError that names `key`.
TypedFloor parse_floor(std::string_view key, std::string_view text);

// The figures of an acceptance test that can have a floor.
std::vector<std::string> figures_with_floors();

}  // namespace gradmark
