#pragma once

#include <dlfcn.h>

#include <string>

#include "base/error.h"

namespace gradmark {

// A C library that is loaded by name and stays loaded, so that no build needs its headers.
class SharedLibrary {
 public:
  // Throws Unsupported with the loader's reason. `remedy` is also for a function that it lacks.
  SharedLibrary(const std::string& name, std::string remedy)
      : name_(name), remedy_(std::move(remedy)), handle_(dlopen(name.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) throw Unsupported(dlerror(), remedy_);
  }

  template <class Function>
  Function* find(const char* function) const {
    void* address = dlsym(handle_, function);
    if (address == nullptr) throw Unsupported(name_ + " lacks " + function, remedy_);
    return reinterpret_cast<Function*>(address);
  }

  // The arguments' types must be those of the function's parameters.
  template <class Returned = int, class... Arguments>
  Returned call(const char* function, Arguments... arguments) const {
    return find<Returned(Arguments...)>(function)(arguments...);
  }

 private:
  std::string name_;
  std::string remedy_;
  void* handle_;
};

}  // namespace gradmark
