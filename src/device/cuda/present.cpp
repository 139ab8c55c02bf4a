#include <ATen/Context.h>
#include <ATen/cuda/CUDAGraph.h>
#include <ATen/ops/ones.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <memory>

#include "base/error.h"
#include "device/aten.h"
#include "device/gpu.h"

namespace gradmark {
namespace {

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

// The lack of code for a GPU shows only when a kernel is launched.
void check_kernels(const OpenGpu& gpu) {
  try {
    at::ones({1}, to_aten(gpu.device)).item<float>();
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    if (message.find("no kernel image") == std::string_view::npos && message.find("PTX") == std::string_view::npos)
      throw;
    const int capability = gpu.facts.capability.value_or(0);
    throw Unsupported(fmt::format("this build's LibTorch has no code for {}, of compute capability {}.{}",
                                  gpu.facts.name, capability / 10, capability % 10),
                      "build against a LibTorch that has, as docs/building.md shows");
  }
}

}  // namespace

bool built_with_cuda() { return true; }

int count_gpus() {
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess && count > 0) return count;
  int driver = 0;
  cudaDriverGetVersion(&driver);
  // Reading the error clears it.
  cudaGetLastError();
  throw Unsupported(explain_no_gpu(driver, CUDART_VERSION, cudaGetErrorString(code)));
}

OpenGpu open_gpu(int index) {
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, index));
  const std::string uuid = uuid_text(properties.uuid);
  const int capability = 10 * properties.major + properties.minor;
  OpenGpu gpu{{Device::Kind::kCuda, index, capability},
              {.name = properties.name,
               .uuid = uuid,
               .board_uuid = uuid,
               .capability = capability,
               .multiprocessors = properties.multiProcessorCount,
               .memory_bytes = static_cast<int64_t>(properties.totalGlobalMem)}};
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(static_cast<c10::DeviceIndex>(index));
  check_kernels(gpu);
  return gpu;
}

int64_t total_gpu_memory() {
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(total);
}

int64_t free_gpu_memory() {
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return static_cast<int64_t>(free);
}

int64_t peak_gpu_memory() {
  const auto statistics = c10::cuda::CUDACachingAllocator::getDeviceStats(c10::cuda::current_device());
  return statistics.reserved_bytes[static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE)].peak;
}

void release_gpu_memory() {
  // An allocation that failed leaves its error behind.
  cudaGetLastError();
  c10::cuda::device_synchronize();
  c10::cuda::CUDACachingAllocator::emptyCache();
  c10::cuda::CUDACachingAllocator::resetPeakStats(c10::cuda::current_device());
}

void* current_gpu_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

std::function<void()> capture_gpu_work(const std::function<void()>& work) {
  // A graph has a pool of memory of its own, and cannot use what is cached outside that.
  release_gpu_memory();
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  // NCCL's watchdog asks after events on a thread of its own, which the default mode would take for an error.
  graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
  try {
    work();
  } catch (...) {
    // The stream cannot be used until its capture has ended. The first error is the one to tell.
    try {
      graph->capture_end();
    } catch (const c10::Error&) {
      cudaGetLastError();
    }
    throw;
  }
  graph->capture_end();
  return [graph] { graph->replay(); };
}

std::map<std::string, std::string> gpu_libraries() {
  std::map<std::string, std::string> versions{
      {"cuda", fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10)}};
  if (const auto& hooks = at::detail::getCUDAHooks(); hooks.compiledWithCuDNN()) {
    const long cudnn = hooks.versionCuDNN();
    versions["cudnn"] = fmt::format("{}.{}.{}", cudnn / 10000, cudnn % 10000 / 100, cudnn % 100);
  }
  return versions;
}

}  // namespace gradmark
