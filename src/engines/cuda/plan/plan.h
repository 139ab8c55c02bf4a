#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <variant>

#include "device/convolution.h"
#include "device/kernels.h"
#include "engines/cuda/kernels/constants.h"
#include "engines/cuda/plan/tensor.h"
#include "graph/operations.h"
#include "graph/settings.h"
#include "tensor/host_tensor.h"

namespace gradmark::cuda {

// One of our kernels, which is the file of its name in kernels/.
struct Launch {
  KernelSpec kernel;
  int blocks = 0;
  std::vector<Tensor> operands;
};

struct Convolve {
  Convolution convolution;
  std::array<Tensor, Convolution::kOperands> operands;
};

// All that tells it from another, as "forward of 256x64x56x56 by 64x64x3x3, stride 1x1, ...".
std::string describe(const Convolution& convolution);

// product = a * b + bias, by cuBLAS. Sides in fp8 have scales, and then b alone is transposed.
struct Multiply {
  Tensor a, b, product;
  bool transposes_a = false;
  bool transposes_b = false;
  Tensor bias;
  Tensor a_scale, b_scale;
};

// By LibTorch's fused attention, which reads its three parts where they lie. The output is borrowed.
struct Attend {
  op::Attention attention;
  int64_t samples = 0;
  bool training = false;
  std::array<Tensor, 3> parts;
  Tensor output;
};

// The parts' gradients are borrowed.
struct AttendBackward {
  Attend forward;
  Tensor dy;
  std::array<Tensor, 3> gradients;
};

// A server's attention for the rows that are parts of prompts, by LibTorch's fused attention. Each step says which rows
// those are, and where in the cache their keys and values lie.
struct AttendPrompts {
  op::Attention attention;
  Tensor queries, keys, values, output;
};

struct AllReduce {
  Tensor values;
};
struct AwaitAllReduces {};

using Call =
    std::variant<Launch, Convolve, Multiply, Attend, AttendBackward, AttendPrompts, AllReduce, AwaitAllReduces>;
std::vector<Tensor> operands_of(const Call& call);

// Calls that are made one after another.
using Way = std::vector<Call>;

struct Action {
  Phase phase = Phase::kForward;
  std::vector<int> nodes;
  // One of these runs, and all give the same. The first is the plainest. If there are several they may be timed, so
  // each must be able to run many times over.
  std::vector<Way> ways;
};

// Values that never change. Plans for other batches share them.
struct Constant {
  Tensor tensor;
  std::string key;
  Shape shape;
  // Row-major. They are asked for once, as the plan is loaded. A KV cache has none: it starts as zeros, and does
  // change.
  std::function<HostTensor()> values;
};

// How a launch divides its work.
struct Grid {
  kernels::Tiling tiling;
  int width = 1;
  // How many times the tiling is repeated.
  int samples = 1;
};

// A step as data: what is called, in what order, and on which memory. Making one needs no GPU.
class Plan {
 public:
  // `type` is the activations'.
  Plan(DType type, int multiprocessors) : width_(16 / size_of(type)), multiprocessors_(multiprocessors) {}

  // It holds its values only from the first action that names it to the last.
  Tensor temporary(DType type, int64_t rows, int channels);
  Tensor like(const Tensor& other) { return temporary(other.type, other.rows, other.channels); }
  // It starts as zeros, and lasts from step to step.
  Tensor persistent(DType type, int64_t rows, int channels);
  void resize(Tensor& persistent, int64_t rows);
  // Memory that a library call brings, and that goes back after the last action that names it. In a CUDA graph it has a
  // fixed place too.
  Tensor borrowed(DType type, int64_t rows, int channels);
  bool is_borrowed(const Tensor& tensor) const { return borrowed_.contains(tensor.buffer.id); }
  // An array of the batch, wherever that lies.
  Tensor input(size_t port, DType type, int64_t rows, int channels);
  // `like` gives its type and size.
  Tensor constant(const Tensor& like, std::string key, Shape shape, std::function<HostTensor()> values);

  // The channels that a thread takes at once in a matrix this wide.
  int width_for(int channels) const { return channels % width_ == 0 ? width_ : 1; }
  Grid grid(int64_t rows, int channels, int width) const;
  Grid grid(const Tensor& over) const { return grid(over.rows, over.channels, width_for(over.channels)); }
  // For a kernel with a RowShare.
  Grid row_grid(int64_t rows, int channels) const;

  // What follows belongs to these nodes.
  void mark(Phase phase, std::vector<int> nodes);
  const std::vector<int>& marked_nodes() const { return nodes_; }
  void add(Call call) { add_one_of({{std::move(call)}}); }
  void add_one_of(std::vector<Way> ways);

  // Lays the memory out, and returns its size.
  size_t place() { return memory_.place(); }
  size_t offset_of(const Tensor& tensor) const { return memory_.offset_of(tensor.buffer); }

  const std::vector<Action>& actions() const { return actions_; }
  // By their buffers.
  const std::map<int, Tensor>& persistents() const { return persistents_; }
  const std::vector<Constant>& constants() const { return constants_; }
  // By a buffer, its place in the batch.
  const std::map<int, size_t>& ports() const { return ports_; }

 private:
  int width_;
  int multiprocessors_;
  MemoryPlan memory_{256};
  Phase phase_ = Phase::kForward;
  std::vector<int> nodes_;
  std::vector<Action> actions_;
  std::map<int, Tensor> persistents_;
  std::vector<Constant> constants_;
  std::map<int, size_t> ports_;
  std::set<int> borrowed_;
};

// Of every way, in order.
std::vector<const Launch*> launches_of(const Plan& plan);

// For one block, or one for each sample, to work through alone.
Grid single_chunk(Grid grid, int64_t samples = 1);
// For adding up the partial sums that `earlier` left.
Grid totals_of(const Grid& earlier);
Grid totals_of(int rows, int channels);

// The GPU decoder's one kernel, which belongs to no plan. Its operands are the sources, the crops and the batch.
Launch resize_launch(int batch, int side);

Launch launch_with(const char* kernel, const Grid& grid, std::vector<std::vector<uint32_t>> constants,
                   std::vector<Tensor> operands);

template <class Value>
std::vector<uint32_t> words_of(const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value> && sizeof(Value) % sizeof(uint32_t) == 0);
  std::vector<uint32_t> words(sizeof(Value) / sizeof(uint32_t));
  std::memcpy(words.data(), &value, sizeof(Value));
  return words;
}

// The kernel's parameters are the tiling, the constants and the operands.
template <class... Constants>
Launch launch(const char* kernel, const Grid& grid, std::vector<Tensor> operands, const Constants&... constants) {
  return launch_with(kernel, grid, {words_of(grid.tiling), words_of(constants)...}, std::move(operands));
}

}  // namespace gradmark::cuda
