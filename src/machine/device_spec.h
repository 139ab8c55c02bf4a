#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gradmark {

// What --device says.
struct DeviceSpec {
  enum class Kind : uint8_t { kAuto, kCpu, kCuda };

  Kind kind = Kind::kAuto;
  // Cores or GPUs. Empty means any.
  std::vector<int> indices;
  // A GPU's or a MIG instance's.
  std::string uuid;
};

// Throws InputError.
DeviceSpec parse_device(std::string_view text);

// Whether NVIDIA's kernel driver is loaded and visible here, whatever this build can do with it.
bool has_nvidia_driver();

}  // namespace gradmark
