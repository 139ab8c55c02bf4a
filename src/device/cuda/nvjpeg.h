#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "data/image/image.h"
#include "device/cuda/shared_library.h"

namespace gradmark {

// NVIDIA's JPEG decoder, on the current device. It has the hardware decoder where the GPU has one. Otherwise it is
// nvJPEG's hybrid, which leaves the Huffman codes to the CPU.
class Nvjpeg {
 public:
  // A part of a JPEG, and where on the device its dense RGB pixels go.
  struct Job {
    std::string_view bytes;
    Region region;
    void* pixels = nullptr;
    bool is_done = false;
  };

  // From GRADMARK_NVJPEG, or else from the loader's path, the CUDA toolkit or torchvision's wheel in `site_packages`.
  // Throws Unsupported if there is none.
  Nvjpeg(int cuda_major, const std::filesystem::path& site_packages);

  bool has_hardware() const { return has_hardware_; }

  // Decodes the jobs that it can, and returns when they are done. It is for one thread at a time, and this object must
  // outlive it. `finish` waits for the CUDA stream.
  using Lane = std::function<void(std::span<Job> jobs, void* stream, const std::function<void()>& finish)>;
  Lane new_lane() const { return has_hardware_ ? hardware_lane() : hybrid_lane(); }

 private:
  using Object = std::shared_ptr<void>;

  Lane hardware_lane() const;
  Lane hybrid_lane() const;
  // Calls a function whose last parameter takes the new object.
  template <class... Arguments>
  Object create(const char* function, const char* destroyer, Arguments... arguments) const;
  Object new_parameters() const;
  bool set_region(const Object& parameters, const Region& region) const;

  SharedLibrary library_;
  Object handle_;
  bool has_hardware_ = true;
};

}  // namespace gradmark
