#include "device/cuda/nvrtc.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <memory>
#include <thread>

#include "base/error.h"
#include "base/io/atomic_file.h"
#include "base/io/cache.h"
#include "base/math/random.h"
#include "base/text/text.h"

namespace gradmark {
namespace {

constexpr const char* kWithoutKernels = "use --engine torch";
constexpr int kMostCompilers = 16;

std::string checksum_of(std::string_view bytes) { return fmt::format("{:016x}", digest_of(bytes)); }

// Nothing unless the file is whole: the driver trusts what it is given.
std::optional<std::string> read_cubin(const fs::path& file) {
  try {
    const std::string bytes = read_file(file, 16 << 20);
    std::string cubin = bytes.substr(checksum_of("").size());
    if (bytes.starts_with(checksum_of(cubin))) return cubin;
  } catch (const std::exception&) {
    return std::nullopt;
  }
  return std::nullopt;
}

// Without a folder to write to, it is only compiled again.
void write_cubin(const fs::path& file, const std::string& cubin) {
  try {
    fs::create_directories(file.parent_path());
    AtomicFile out(file);
    out.write(checksum_of(cubin) + cubin);
    out.commit(/*flush=*/false);
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

Nvrtc::Nvrtc(const std::string& library) : library_(library, "install CUDA's NVRTC, or use --engine torch") {}

std::string Nvrtc::version() const {
  int major = 0;
  int minor = 0;
  library_.call("nvrtcVersion", &major, &minor);
  return fmt::format("{}.{}", major, minor);
}

// A cubin, since a driver that is older than the compiler refuses its PTX.
Nvrtc::Compiled Nvrtc::compile_one(const std::string& source, int capability) const {
  void* program = nullptr;
  int status = library_.call("nvrtcCreateProgram", &program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  const std::shared_ptr<void> owner(program, [this](void* made) { library_.call("nvrtcDestroyProgram", &made); });
  const std::string architecture = fmt::format("--gpu-architecture=sm_{}", capability);
  const std::array options{architecture.c_str(), "--std=c++20", "--device-as-default-execution-space",
                           "--ptxas-options=--verbose"};
  if (status == 0)
    status = library_.call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data());

  const auto fetch = [&](const char* size_function, const char* function) {
    size_t size = 0;
    library_.call(size_function, program, &size);
    std::string bytes(size, '\0');
    if (size > 0) library_.call(function, program, bytes.data());
    return bytes;
  };
  std::string log = fetch("nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
  std::erase(log, '\0');
  if (status == 0) return {fetch("nvrtcGetCUBINSize", "nvrtcGetCUBIN"), log};
  const std::vector<std::string> lines = split(log, '\n');
  const auto first =
      std::ranges::find_if(lines, [](const std::string& line) { return line.find("error") != std::string::npos; });
  throw Unsupported(
      fmt::format("NVRTC {} could not compile a kernel for compute capability {}.{}: {}", version(), capability / 10,
                  capability % 10,
                  first != lines.end() ? *first : library_.call<const char*>("nvrtcGetErrorString", status)),
      kWithoutKernels);
}

Nvrtc::Compiled Nvrtc::cached_or_compiled(const std::string& source, int capability) const {
  const fs::path file =
      cache_folder() / "kernels" / fmt::format("nvrtc-{}-sm_{}", version(), capability) / checksum_of(source);
  if (auto cubin = read_cubin(file)) return {std::move(*cubin)};
  Compiled compiled = compile_one(source, capability);
  write_cubin(file, compiled.cubin);
  return compiled;
}

std::vector<Nvrtc::Compiled> Nvrtc::compile(const std::vector<std::string>& sources, int capability,
                                            bool uses_cache) const {
  std::vector<Compiled> compiled(sources.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < sources.size(); i = next++)
      compiled[i] = uses_cache ? cached_or_compiled(sources[i], capability) : compile_one(sources[i], capability);
  };
  std::vector<std::future<void>> compilers(std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMostCompilers));
  for (std::future<void>& compiler : compilers) compiler = std::async(std::launch::async, work);
  for (std::future<void>& compiler : compilers) compiler.get();
  return compiled;
}

}  // namespace gradmark
