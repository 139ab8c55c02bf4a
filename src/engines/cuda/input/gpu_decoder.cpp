#include "engines/cuda/input/gpu_decoder.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/StreamGuard.h>
#include <fmt/format.h>

#include <future>
#include <numeric>

#include "base/text/text.h"
#include "device/aten.h"
#include "device/cuda/nvjpeg.h"
#include "device/event.h"
#include "device/gpu.h"
#include "engines/cuda/plan/kernel_source.h"

namespace gradmark::cuda {
namespace {

// A decoder's first crops are also decoded on the CPU. Two decoders differ by their rounding and in how they enlarge
// the colours, by about a level on average.
constexpr int kComparedCrops = 4;
constexpr double kMostMeanDifference = 8;

// What the decoders of one pipeline share.
struct DecodingSetup {
  at::Device device;
  int side;
  int batch;
  int threads;
  Nvjpeg nvjpeg;
  Launch launch;
  Kernel resize;
};

class GpuDecoder final : public BatchDecoder {
 public:
  explicit GpuDecoder(std::shared_ptr<const DecodingSetup> setup) : setup_(std::move(setup)), places_(setup_->batch) {
    const int lanes = setup_->nvjpeg.has_hardware() ? 1 : std::min(setup_->threads, setup_->batch);
    for (int lane = 0; lane < lanes; ++lane)
      lanes_.push_back({setup_->nvjpeg.new_lane(), aten::new_stream(setup_->device, /*is_urgent=*/true)});
  }

  std::vector<int> decode(const std::vector<Crop>& crops) override {
    const c10::StreamGuard on_own_stream(lanes_[0].stream);
    lay_out(crops);
    std::vector<Nvjpeg::Job> jobs;
    std::vector<int> indices;
    for (int i = 0; i < std::ssize(crops); ++i) {
      if (!crops[i].is_pending()) continue;
      jobs.push_back({crops[i].record.bytes, crops[i].region, room_of(i).data_ptr()});
      indices.push_back(i);
    }
    std::vector<std::future<void>> running;
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      const size_t first = jobs.size() * lane / lanes_.size();
      const std::span share = std::span(jobs).subspan(first, jobs.size() * (lane + 1) / lanes_.size() - first);
      running.push_back(
          std::async(lane == 0 ? std::launch::deferred : std::launch::async, [&own = lanes_[lane], share] {
            const c10::StreamGuard on_lane(own.stream);
            own.decode(share, current_gpu_stream(), [&] { aten::Event(own.stream).wait(); });
          }));
    }
    for (std::future<void>& lane : running) lane.get();

    std::vector<int> refused;
    for (size_t job = 0; job < jobs.size(); ++job) {
      if (!jobs[job].is_done) {
        refused.push_back(indices[job]);
      } else if (compared_ < kComparedCrops) {
        compare_with_cpu(crops[indices[job]], indices[job]);
      }
    }
    return refused;
  }

  std::span<const std::byte> assemble(const std::vector<Crop>& crops, std::span<const uint8_t> pixels,
                                      const std::vector<int>& order) override {
    const c10::StreamGuard on_own_stream(lanes_[0].stream);
    const int side = setup_->side;
    std::vector<kernels::Source> sources;
    for (const int i : order) {
      const Crop& crop = crops[i];
      if (crop.is_pending()) {
        sources.push_back({places_[i], crop.region.width, crop.region.height, crop.flips ? 1 : 0});
      } else {
        sources.push_back({places_[i], side, side, 0});
        upload(std::as_bytes(pixels.subspan(i * image_bytes(), image_bytes())), room_of(i));
      }
    }
    if (!batch_.defined()) {
      batch_ = allocate(setup_->batch * image_bytes());
      sources_ = allocate(static_cast<int64_t>(std::span(sources).size_bytes()));
    }
    upload(std::as_bytes(std::span(sources)), sources_);
    std::array addresses{sources_.data_ptr(), crops_.data_ptr(), batch_.data_ptr()};
    setup_->resize(setup_->launch.blocks, addresses);
    aten::Event(lanes_[0].stream).wait();
    return {static_cast<const std::byte*>(batch_.data_ptr()), batch_.nbytes()};
  }

 private:
  struct Lane {
    Nvjpeg::Lane decode;
    c10::Stream stream;
  };

  int64_t image_bytes() const { return int64_t{3} * setup_->side * setup_->side; }
  at::Tensor allocate(int64_t bytes) const {
    return at::empty({bytes}, at::TensorOptions(at::kByte).device(setup_->device));
  }
  at::Tensor room_of(int index) const { return crops_.slice(0, int64_t{places_[index]} * kernels::kSourceUnit); }

  // From memory that is not pinned, a copy has read the bytes by the time that it returns.
  static void upload(std::span<const std::byte> bytes, const at::Tensor& to) {
    to.narrow(0, 0, std::ssize(bytes))
        .copy_(at::from_blob(const_cast<std::byte*>(bytes.data()), {std::ssize(bytes)}, at::kByte),
               /*non_blocking=*/true);
  }

  // Each has room for its crop, or for the image that the CPU makes in its place.
  void lay_out(const std::vector<Crop>& crops) {
    int64_t total = 0;
    for (size_t i = 0; i < crops.size(); ++i) {
      const Region& region = crops[i].region;
      const int64_t bytes = crops[i].is_pending() ? int64_t{3} * region.width * region.height : 0;
      places_[i] = static_cast<int>(total / kernels::kSourceUnit);
      total += static_cast<int64_t>(aligned(std::max(bytes, image_bytes()), kernels::kSourceUnit));
    }
    if (crops_.defined() && crops_.numel() >= total) return;
    crops_.reset();
    crops_ = allocate(total + total / 4);
  }

  void compare_with_cpu(const Crop& crop, int index) {
    Decoder decoder;
    Pixels expected;
    try {
      decoder.open(crop.record);
      expected = decoder.decode(crop.region);
    } catch (const CorruptRecord&) {
      return;
    }
    ++compared_;
    const int64_t row = int64_t{3} * crop.region.width;
    const at::Tensor got = room_of(index).narrow(0, 0, row * crop.region.height).to(at::kCPU);
    const auto* bytes = got.const_data_ptr<uint8_t>();
    double total = 0;
    for (int64_t i = 0; i < got.numel(); ++i)
      total += std::abs(bytes[i] - expected.data[i / row * expected.stride + i % row / 3 * 4 + i % 3]);
    if (const double mean = total / static_cast<double>(got.numel()); mean > kMostMeanDifference) {
      throw InvalidRun(
          fmt::format("an image that the GPU decoded differs from the CPU's by {:.0f} of 255 levels on average", mean),
          "use --decoder cpu");
    }
  }

  std::shared_ptr<const DecodingSetup> setup_;
  std::vector<Lane> lanes_;
  // By crop: its start in crops_, in kSourceUnit.
  std::vector<int> places_;
  at::Tensor crops_;
  at::Tensor sources_;
  at::Tensor batch_;
  int compared_ = 0;
};

// LibTorch's libraries lie in site-packages/torch/lib, if they are a wheel's.
std::filesystem::path site_packages() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&c10::DeviceTypeName), &library) == 0) return {};
  return std::filesystem::path(library.dli_fname).parent_path().parent_path().parent_path();
}

}  // namespace

GpuDecoding gpu_decoding(const Device& device, const PipelineOptions& options) {
  const int cuda_major = parse_number<int>(split(gpu_libraries()["cuda"], '.').at(0)).value_or(0);
  const Launch resize = resize_launch(options.batch, options.image_size);
  const auto setup = std::make_shared<const DecodingSetup>(to_aten(device), options.image_size, options.batch,
                                                           options.decode_threads, Nvjpeg(cuda_major, site_packages()),
                                                           resize, load_kernels({source_of(resize.kernel)}).at(0));
  return {[setup] { return std::make_unique<GpuDecoder>(setup); }, setup->nvjpeg.has_hardware()};
}

}  // namespace gradmark::cuda
