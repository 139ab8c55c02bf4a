#include "data/storage/s3/library.h"

#include <aws/s3/s3.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include "base/error.h"

namespace gradmark::s3 {
namespace {

// The release whose headers this is built with.
constexpr const char* kLibrary = "libaws-c-s3.so.1.0";

template <class Function>
Function* symbol_in(void* library, const char* name) {
  if (void* symbol = library != nullptr ? ::dlsym(library, name) : nullptr) return reinterpret_cast<Function*>(symbol);
  throw InputError(library != nullptr ? fmt::format("this {} has no {}", kLibrary, name)
                                      : fmt::format("s3:// needs {}, which could not be loaded", kLibrary),
                   "gradmark's packages bring it; for a build of your own, install aws-c-s3 1.0");
}

void* load_library() {
  void* library = ::dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  auto* const initialise = symbol_in<decltype(aws_s3_library_init)>(library, "aws_s3_library_init");
  // OPENSSL_INIT_NO_ATEXIT. The library's threads run until the process ends, and may be signing a request then.
  constexpr uint64_t kNoCleanUpAtExit = 0x80000;
  if (void* crypto = ::dlsym(library, "OPENSSL_init_crypto"))
    reinterpret_cast<int (*)(uint64_t, const void*)>(crypto)(kNoCleanUpAtExit, nullptr);
  initialise(symbol_in<decltype(aws_default_allocator)>(library, "aws_default_allocator")());
  return library;
}

}  // namespace

void* find_symbol(const char* name) {
  static void* const library = load_library();
  return symbol_in<void>(library, name);
}

aws_allocator* allocator() { return GRADMARK_AWS(aws_default_allocator)(); }

}  // namespace gradmark::s3
