#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <map>

#include "base/error.h"
#include "device/cuda/nvrtc.h"
#include "device/kernels.h"

namespace gradmark {
namespace {

// The driver is loaded when it is first called, so that a machine without one can still start.
const SharedLibrary& driver() {
  static const SharedLibrary library("libcuda.so.1", "install NVIDIA's driver");
  return library;
}
#define GRADMARK_DRIVER(name) driver().find<decltype(name)>(#name)

void check_driver(CUresult result, std::string_view doing, const std::string& kernel) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  GRADMARK_DRIVER(cuGetErrorString)(result, &text);
  const std::string cause =
      fmt::format("could not {} the kernel {}: {}", doing, kernel, text != nullptr ? text : "an unknown error");
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw DoesNotFit(cause, "lower --batch");
  throw Error(cause, "run `gradmark selftest`, or use --engine torch");
}

cudaDeviceProp current_properties() {
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, c10::cuda::current_device()));
  return properties;
}

Kernel launcher(CUfunction function, const KernelSpec& spec) {
  return [function, name = spec.name, threads = spec.threads](int blocks, std::span<void*> addresses) {
    std::vector<void*> arguments;
    arguments.reserve(addresses.size());
    for (void*& address : addresses) arguments.push_back(static_cast<void*>(&address));
    check_driver(GRADMARK_DRIVER(cuLaunchKernel)(function, blocks, 1, 1, threads, 1, 1, 0,
                                                 c10::cuda::getCurrentCUDAStream().stream(), arguments.data(), nullptr),
                 "launch", name);
  };
}

}  // namespace

KernelTarget kernel_target() {
  const cudaDeviceProp properties = current_properties();
  return {properties.name, properties.multiProcessorCount};
}

std::vector<Kernel> load_kernels(const std::vector<KernelSource>& sources) {
  static const Nvrtc nvrtc(fmt::format("libnvrtc.so.{}", CUDART_VERSION / 1000));
  // By their text. A process has one device, and they stay for as long as it lives.
  static std::map<std::string, CUfunction> loaded;
  std::map<std::string, std::string> missing;
  for (const auto& [spec, text] : sources) {
    if (!loaded.contains(text)) missing[text] = spec.name;
  }
  std::vector<std::string> texts;
  texts.reserve(missing.size());
  for (const auto& entry : missing) texts.push_back(entry.first);
  const cudaDeviceProp properties = current_properties();
  const auto compiled = nvrtc.compile(texts, 10 * properties.major + properties.minor, /*uses_cache=*/true);

  // It makes the device's context this thread's, which the driver's own calls need.
  C10_CUDA_CHECK(cudaFree(nullptr));
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string& name = missing[texts[i]];
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    check_driver(GRADMARK_DRIVER(cuModuleLoadData)(&module, compiled[i].cubin.data()), "load", name);
    check_driver(GRADMARK_DRIVER(cuModuleGetFunction)(&function, module, name.c_str()), "find", name);
    loaded[texts[i]] = function;
  }
  std::vector<Kernel> kernels;
  kernels.reserve(sources.size());
  for (const auto& [spec, text] : sources) kernels.push_back(launcher(loaded.at(text), spec));
  return kernels;
}

}  // namespace gradmark
