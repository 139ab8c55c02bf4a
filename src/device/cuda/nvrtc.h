#pragma once

#include <string>
#include <vector>

#include "device/cuda/shared_library.h"

namespace gradmark {

// NVIDIA's run-time compiler. It needs no GPU.
class Nvrtc {
 public:
  struct Compiled {
    std::string cubin;
    // With the assembler's count of registers and spills. It is empty for what came from the cache.
    std::string log;
  };

  // Throws Unsupported if there is no such library.
  explicit Nvrtc(const std::string& library);

  // Such as "12.9".
  std::string version() const;
  // Side by side, for a compute capability such as 90. Throws Unsupported with the first error.
  std::vector<Compiled> compile(const std::vector<std::string>& sources, int capability, bool uses_cache) const;

 private:
  Compiled compile_one(const std::string& source, int capability) const;
  Compiled cached_or_compiled(const std::string& source, int capability) const;

  SharedLibrary library_;
};

}  // namespace gradmark
