#pragma once

#include <curl/curl.h>

// libcurl is loaded by name. So it costs other commands no time, and the packages use the system's, which knows where
// that system keeps its certificates.
namespace gradmark {

// Throws Unsupported if the library or the symbol is not there.
void* find_curl_symbol(const char* name);

template <class Function>
Function* curl_function(const char* name) {
  return reinterpret_cast<Function*>(find_curl_symbol(name));
}

// The function with the type that curl.h gives it.
#define GRADMARK_CURL(name)                                             \
  [] {                                                                  \
    static auto* const function = curl_function<decltype(name)>(#name); \
    return function;                                                    \
  }()

}  // namespace gradmark
