#include "device/cuda/nvjpeg.h"

#include <fmt/format.h>

#include <array>

#include "base/io/files.h"
#include "base/process/environment.h"

namespace gradmark {
namespace {

// From nvjpeg.h. The tests' stand-in for the library is built on that header, and checks these.
constexpr int kHybridBackend = 1;
constexpr int kHardwareBackend = 3;
constexpr int kInterleavedRgb = 5;
struct NvjpegImage {
  std::array<void*, 4> channels;
  std::array<size_t, 4> pitches;
};

constexpr const char* kWithoutNvjpeg = "install nvJPEG, name its file in GRADMARK_NVJPEG, or use --decoder cpu";

SharedLibrary find_nvjpeg(int cuda_major, const fs::path& site_packages) {
  if (const auto given = environment_variable("GRADMARK_NVJPEG")) return {*given, kWithoutNvjpeg};
  const std::string name = fmt::format("libnvjpeg.so.{}", cuda_major);
  std::vector<fs::path> places{
      name, fs::path(environment_variable("CUDA_HOME").value_or("/usr/local/cuda")) / "lib64" / name};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(site_packages / "torchvision.libs", ignored)) {
    if (entry.path().filename().string().starts_with("libnvjpeg")) places.push_back(entry.path());
  }
  for (const fs::path& place : places) {
    try {
      return {place.string(), kWithoutNvjpeg};
    } catch (const Unsupported&) {
      continue;
    }
  }
  throw Unsupported(fmt::format("{} is in neither the loader's path, the CUDA toolkit nor torchvision", name),
                    kWithoutNvjpeg);
}

NvjpegImage image_of(const Nvjpeg::Job& job) { return {{job.pixels}, {size_t{3} * job.region.width}}; }

}  // namespace

template <class... Arguments>
Nvjpeg::Object Nvjpeg::create(const char* function, const char* destroyer, Arguments... arguments) const {
  void* made = nullptr;
  if (const int status = library_.call(function, arguments..., &made); status != 0)
    throw Unsupported(fmt::format("{} failed with status {}", function, status), "use --decoder cpu");
  return {made, [library = library_, destroyer](void* object) { library.call(destroyer, object); }};
}

Nvjpeg::Nvjpeg(int cuda_major, const fs::path& site_packages) : library_(find_nvjpeg(cuda_major, site_packages)) {
  // Asking for it is the only way to learn whether there is one.
  try {
    handle_ = create("nvjpegCreateEx", "nvjpegDestroy", kHardwareBackend, nullptr, nullptr, 0U);
  } catch (const Unsupported&) {
    has_hardware_ = false;
    handle_ = create("nvjpegCreateEx", "nvjpegDestroy", kHybridBackend, nullptr, nullptr, 0U);
  }
}

Nvjpeg::Object Nvjpeg::new_parameters() const {
  Object parameters = create("nvjpegDecodeParamsCreate", "nvjpegDecodeParamsDestroy", handle_.get());
  library_.call("nvjpegDecodeParamsSetOutputFormat", parameters.get(), kInterleavedRgb);
  return parameters;
}

bool Nvjpeg::set_region(const Object& parameters, const Region& region) const {
  return library_.call("nvjpegDecodeParamsSetROI", parameters.get(), region.x, region.y, region.width, region.height) ==
         0;
}

// All at once, since the hardware has several engines to fill.
Nvjpeg::Lane Nvjpeg::hardware_lane() const {
  void* handle = handle_.get();
  return [this, handle, state = create("nvjpegJpegStateCreate", "nvjpegJpegStateDestroy", handle),
          header = create("nvjpegJpegStreamCreate", "nvjpegJpegStreamDestroy", handle),
          parameters = std::vector<Object>()](std::span<Job> jobs, void* stream,
                                              const std::function<void()>& finish) mutable {
    std::vector<Job*> taken;
    std::vector<const char*> data;
    std::vector<size_t> sizes;
    std::vector<NvjpegImage> images;
    std::vector<void*> regions;
    for (Job& job : jobs) {
      if (parameters.size() == taken.size()) parameters.push_back(new_parameters());
      const Object& own = parameters[taken.size()];
      int objection = 1;
      if (!set_region(own, job.region) ||
          library_.call("nvjpegJpegStreamParseHeader", handle, job.bytes.data(), job.bytes.size(), header.get()) != 0 ||
          library_.call("nvjpegDecodeBatchedSupportedEx", handle, header.get(), own.get(), &objection) != 0 ||
          objection != 0)
        continue;
      taken.push_back(&job);
      data.push_back(job.bytes.data());
      sizes.push_back(job.bytes.size());
      images.push_back(image_of(job));
      regions.push_back(own.get());
    }
    if (taken.empty()) return;
    const bool is_done = library_.call("nvjpegDecodeBatchedInitialize", handle, state.get(),
                                       static_cast<int>(taken.size()), 1, kInterleavedRgb) == 0 &&
                         library_.call("nvjpegDecodeBatchedEx", handle, state.get(), data.data(), sizes.data(),
                                       images.data(), regions.data(), stream) == 0;
    finish();
    for (Job* job : taken) job->is_done = is_done;
  };
}

// One at a time, since the host's buffer is in use until the image has reached the device.
Nvjpeg::Lane Nvjpeg::hybrid_lane() const {
  // They are destroyed from the last to the first.
  struct Parts {
    Object decoder, pinned, on_device, state, parsed, parameters;
  };
  void* handle = handle_.get();
  const auto p = std::make_shared<Parts>();
  p->decoder = create("nvjpegDecoderCreate", "nvjpegDecoderDestroy", handle, kHybridBackend);
  p->pinned = create("nvjpegBufferPinnedCreate", "nvjpegBufferPinnedDestroy", handle, nullptr);
  p->on_device = create("nvjpegBufferDeviceCreate", "nvjpegBufferDeviceDestroy", handle, nullptr);
  p->state = create("nvjpegDecoderStateCreate", "nvjpegJpegStateDestroy", handle, p->decoder.get());
  p->parsed = create("nvjpegJpegStreamCreate", "nvjpegJpegStreamDestroy", handle);
  p->parameters = new_parameters();
  library_.call("nvjpegStateAttachPinnedBuffer", p->state.get(), p->pinned.get());
  library_.call("nvjpegStateAttachDeviceBuffer", p->state.get(), p->on_device.get());
  return [this, handle, p](std::span<Job> jobs, void* stream, const std::function<void()>& finish) {
    for (Job& job : jobs) {
      NvjpegImage image = image_of(job);
      job.is_done =
          set_region(p->parameters, job.region) &&
          library_.call("nvjpegJpegStreamParse", handle, job.bytes.data(), job.bytes.size(), 0, 0, p->parsed.get()) ==
              0 &&
          library_.call("nvjpegDecodeJpegHost", handle, p->decoder.get(), p->state.get(), p->parameters.get(),
                        p->parsed.get()) == 0 &&
          library_.call("nvjpegDecodeJpegTransferToDevice", handle, p->decoder.get(), p->state.get(), p->parsed.get(),
                        stream) == 0 &&
          library_.call("nvjpegDecodeJpegDevice", handle, p->decoder.get(), p->state.get(), &image, stream) == 0;
      finish();
    }
  };
}

}  // namespace gradmark
