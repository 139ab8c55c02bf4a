#include "machine/nvml/library.h"

#include <dlfcn.h>

namespace gradmark::nvml {
namespace {

void* library() {
  static void* const handle = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return handle;
}

}  // namespace

void* find_symbol(const char* name) { return library() != nullptr ? ::dlsym(library(), name) : nullptr; }

nvmlReturn_t start() {
  static const nvmlReturn_t outcome =
      library() != nullptr ? GRADMARK_NVML(nvmlInit_v2)() : NVML_ERROR_LIBRARY_NOT_FOUND;
  return outcome;
}

}  // namespace gradmark::nvml
