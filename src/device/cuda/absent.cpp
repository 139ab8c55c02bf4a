#include "base/error.h"
#include "device/convolution.h"
#include "device/gpu.h"
#include "device/kernels.h"

namespace gradmark {
namespace {

[[noreturn]] void refuse() {
  throw Unsupported("this build of gradmark has no CUDA", "use --device cpu; docs/gpus.md shows how to build for GPUs");
}

}  // namespace

bool built_with_cuda() { return false; }
int count_gpus() { refuse(); }
OpenGpu open_gpu(int /*index*/) { refuse(); }
int64_t total_gpu_memory() { refuse(); }
int64_t free_gpu_memory() { refuse(); }
int64_t peak_gpu_memory() { refuse(); }
void release_gpu_memory() { refuse(); }
std::function<void()> capture_gpu_work(const std::function<void()>& /*work*/) { refuse(); }
void* current_gpu_stream() { refuse(); }
KernelTarget kernel_target() { refuse(); }
std::vector<Kernel> load_kernels(const std::vector<KernelSource>& /*sources*/) { refuse(); }
std::vector<ConvolutionCandidate> convolution_candidates(const Convolution& /*convolution*/) { refuse(); }
std::map<std::string, std::string> gpu_libraries() { return {}; }

}  // namespace gradmark
