#include "serving/endpoint/curl.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "base/error.h"

namespace gradmark {

void* find_curl_symbol(const char* name) {
  static void* const library = ::dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  void* symbol = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (symbol != nullptr) return symbol;
  throw Unsupported(library != nullptr ? fmt::format("this libcurl has no {}", name)
                                       : "--endpoint needs libcurl.so.4, which could not be loaded",
                    "install the system's package: libcurl4 on Debian and Ubuntu, libcurl on RHEL");
}

}  // namespace gradmark
