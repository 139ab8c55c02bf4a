#include "engines/cuda/plan/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/error.h"
#include "base/overloaded.h"

namespace gradmark::cuda {
namespace {

// A warp then covers 512 bytes of one row.
constexpr int kMostLanes = 32;
// Kernels count rows in an int, and step past the last.
constexpr int64_t kMostRows = 2'000'000'000;

int divided_up(int64_t count, int64_t unit) { return static_cast<int>((count + unit - 1) / unit); }

}  // namespace

std::string describe(const Convolution& convolution) {
  constexpr std::array kPasses{"forward", "data gradient", "weight gradient"};
  constexpr std::array kNames{"x", "w", "y", "scales", "residual", "residual scale", "bias", "sums", "squares"};
  static_assert(kNames.size() == Convolution::kOperands);
  std::string text =
      fmt::format("{} of {} by {}, stride {}, padding {}", kPasses.at(static_cast<int>(convolution.pass)),
                  fmt::join(convolution.x, "x"), fmt::join(convolution.w, "x"), fmt::join(convolution.strides, "x"),
                  fmt::join(convolution.paddings, "x"));
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (const std::optional<DType>& type = convolution.types.at(i)) text += fmt::format(", {} {}", kNames.at(i), *type);
  }
  return text + (convolution.tf32 ? ", tf32" : "") + (convolution.relu ? ", relu" : "");
}

std::vector<Tensor> operands_of(const Call& call) {
  using Tensors = std::vector<Tensor>;
  return std::visit(
      Overloaded{
          [](const Launch& one) { return one.operands; },
          [](const Convolve& one) { return Tensors(one.operands.begin(), one.operands.end()); },
          [](const Multiply& one) { return Tensors{one.a, one.b, one.product, one.bias, one.a_scale, one.b_scale}; },
          [](const Attend& one) { return Tensors{one.parts[0], one.parts[1], one.parts[2], one.output}; },
          [](const AttendBackward& one) {
            Tensors all = operands_of(one.forward);
            all.insert(all.end(), {one.dy, one.gradients[0], one.gradients[1], one.gradients[2]});
            return all;
          },
          [](const AttendPrompts& one) { return Tensors{one.queries, one.keys, one.values, one.output}; },
          [](const AllReduce& one) { return Tensors{one.values}; }, [](AwaitAllReduces) { return Tensors(); }},
      call);
}

Tensor Plan::temporary(DType type, int64_t rows, int channels) {
  if (rows > kMostRows)
    throw DoesNotFit(fmt::format("a layer would have {} pixels, which is too many to count", rows), "lower --batch");
  Tensor tensor{{}, type, rows, channels};
  tensor.buffer = memory_.temporary(tensor.bytes());
  return tensor;
}

Tensor Plan::persistent(DType type, int64_t rows, int channels) {
  Tensor tensor{{}, type, rows, channels};
  tensor.buffer = memory_.persistent(tensor.bytes());
  return persistents_[tensor.buffer.id] = tensor;
}

void Plan::resize(Tensor& persistent, int64_t rows) {
  persistent.rows = rows;
  memory_.resize(persistent.buffer, persistent.bytes());
  persistents_[persistent.buffer.id] = persistent;
}

Tensor Plan::borrowed(DType type, int64_t rows, int channels) {
  const Tensor tensor{memory_.temporary(0), type, rows, channels};
  borrowed_.insert(tensor.buffer.id);
  return tensor;
}

Tensor Plan::input(size_t port, DType type, int64_t rows, int channels) {
  const Tensor tensor{memory_.temporary(0), type, rows, channels};
  ports_[tensor.buffer.id] = port;
  return tensor;
}

Tensor Plan::constant(const Tensor& like, std::string key, Shape shape, std::function<HostTensor()> values) {
  const Tensor tensor{memory_.temporary(0), like.type, like.rows, like.channels};
  return constants_.emplace_back(tensor, std::move(key), std::move(shape), std::move(values)).tensor;
}

// As many blocks as fit on the GPU at once and no more, so that all move through the memory together.
Grid Plan::grid(int64_t rows, int channels, int width) const {
  kernels::Tiling t{.rows = static_cast<int>(rows), .channels = channels};
  t.tiles = divided_up(channels / width, kMostLanes);
  t.lanes = divided_up(channels / width, t.tiles);
  t.block_rows = static_cast<int>(std::min<int64_t>(kernels::kMostThreads / t.lanes, rows));
  const int most = std::max(1, multiprocessors_ * kernels::kBlocksPerMultiprocessor / t.tiles);
  t.chunks = std::min(divided_up(rows, 2 * t.block_rows), most);
  return {t, width};
}

Grid Plan::row_grid(int64_t rows, int channels) const {
  const int width = width_for(channels);
  const int packs = channels / width;
  kernels::Tiling t{.rows = static_cast<int>(rows), .channels = channels, .tiles = 1};
  t.lanes = packs <= kMostLanes ? static_cast<int>(std::bit_ceil(static_cast<unsigned>(packs)))
                                : std::min(kernels::kMostThreads, divided_up(packs, kMostLanes) * kMostLanes);
  // Whole warps, and no more of them than there is work for.
  const int in_warp = std::max(1, kMostLanes / t.lanes);
  t.block_rows = std::min(kernels::kMostThreads / t.lanes, divided_up(rows, in_warp) * in_warp);
  t.chunks = std::min(divided_up(rows, t.block_rows), multiprocessors_ * kernels::kBlocksPerMultiprocessor);
  return {t, width};
}

void Plan::mark(Phase phase, std::vector<int> nodes) {
  phase_ = phase;
  nodes_ = std::move(nodes);
}

void Plan::add_one_of(std::vector<Way> ways) {
  for (const Way& way : ways) {
    for (const Call& call : way) {
      for (const Tensor& tensor : operands_of(call)) memory_.use(tensor.buffer, static_cast<int>(actions_.size()));
    }
  }
  actions_.push_back({phase_, nodes_, std::move(ways)});
}

std::vector<const Launch*> launches_of(const Plan& plan) {
  std::vector<const Launch*> launches;
  for (const Action& action : plan.actions()) {
    for (const Call& call : action.ways | std::views::join) {
      if (const auto* one = std::get_if<Launch>(&call)) launches.push_back(one);
    }
  }
  return launches;
}

Grid single_chunk(Grid grid, int64_t samples) {
  grid.tiling.chunks = 1;
  grid.samples = static_cast<int>(samples);
  return grid;
}

Grid totals_of(const Grid& earlier) { return totals_of(earlier.tiling.chunks, earlier.tiling.channels); }

// There is little to read, so it is spread thinly: a block takes 32 bytes of each row.
Grid totals_of(int rows, int channels) {
  kernels::Tiling t{.rows = rows, .channels = channels, .chunks = 1};
  t.lanes = std::min(t.channels, 8);
  t.tiles = divided_up(t.channels, t.lanes);
  t.block_rows = std::min(kernels::kMostThreads / 8, t.rows);
  return {t};
}

Launch resize_launch(int batch, int side) {
  Plan plan(DType::kFp32, /*multiprocessors=*/4);
  Grid grid = plan.grid(int64_t{side} * side, 1, 1);
  grid.samples = batch;
  const auto bytes = [&](int pitch) { return plan.temporary(DType::kUint8, 1, pitch); };
  return launch("resize", grid, {bytes(1), bytes(kernels::kSourceUnit), bytes(3)}, side);
}

Launch launch_with(const char* kernel, const Grid& grid, std::vector<std::vector<uint32_t>> constants,
                   std::vector<Tensor> operands) {
  const kernels::Tiling& t = grid.tiling;
  KernelSpec spec{kernel, grid.width, t.lanes * t.block_rows, std::move(constants)};
  for (const Tensor& tensor : operands)
    spec.operands.push_back({static_cast<bool>(tensor), tensor.type, tensor.pitch, tensor.scale});
  return {std::move(spec), t.tiles * t.chunks * grid.samples, std::move(operands)};
}

}  // namespace gradmark::cuda
