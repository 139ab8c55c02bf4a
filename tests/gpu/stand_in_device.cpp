#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_native.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "gpu/stand_in_device.h"

namespace gradmark::stand_in {
namespace {

constexpr auto kType = c10::DeviceType::PrivateUse1;
const c10::Device the_device(kType, 0);
const c10::DispatchKeySet device_keys(c10::DispatchKey::PrivateUse1);

Counts tally;
std::mutex tally_mutex;
// For each stream, when it will have done all that is queued.
std::array<std::atomic<double>, 65> done_at;
// Those are the decoders', which wait on threads of their own.
constexpr c10::StreamId kFirstUrgent = 33;
thread_local c10::StreamId current = 0;

void sleep_until(double time) { std::this_thread::sleep_for(std::chrono::duration<double>(time - now())); }
double time_on(c10::StreamId stream) { return std::max(now(), done_at.at(stream).load()); }

void synchronize_host(c10::StreamId stream) {
  if (stream < kFirstUrgent) ++tally.synchronizations;
  sleep_until(time_on(stream));
}

class Streams final : public c10::impl::NoOpDeviceGuardImpl<kType> {
 public:
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return the_device; }
  c10::Device getDevice() const override { return the_device; }
  c10::Stream getStream(c10::Device /*device*/) const noexcept override { return numbered(current); }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override {
    return numbered(std::exchange(current, stream.id()));
  }
  c10::Stream getNewStream(c10::Device /*device*/, int priority) const override {
    static std::atomic<c10::StreamId> made = 0;
    return numbered((priority < 0 ? kFirstUrgent : 1) + made++ % 32);
  }
  void synchronizeStream(const c10::Stream& stream) const override { synchronize_host(stream.id()); }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    if (*event == nullptr) *event = new double;
    time_of(*event) = time_on(stream.id());
  }
  void block(void* event, const c10::Stream& stream) const override {
    done_at.at(stream.id()) = std::max(time_on(stream.id()), time_of(event));
  }
  bool queryEvent(void* event) const override { return now() >= time_of(event); }
  void synchronizeEvent(void* event) const override { sleep_until(time_of(event)); }
  double elapsedTime(void* first, void* second, c10::DeviceIndex /*index*/) const override {
    TORCH_CHECK(queryEvent(first) && queryEvent(second), "both events must have come");
    return 1000 * (time_of(second) - time_of(first));
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<double*>(event);
  }

 private:
  static c10::Stream numbered(c10::StreamId id) { return c10::Stream(c10::Stream::UNSAFE, the_device, id); }
  static double& time_of(void* event) { return *static_cast<double*>(event); }
};

class DeviceMemory final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const std::scoped_lock lock(tally_mutex);
    const auto size = static_cast<int64_t>(bytes);
    TORCH_CHECK_WITH(OutOfMemoryError, tally.held + size <= tally.capacity, "the stand-in is out of memory");
    ++tally.allocations;
    tally.peak = std::max(tally.peak, tally.held += size);
    auto* block = new Block{c10::GetCPUAllocator()->allocate(bytes), size};
    return {block->memory.get(), block, release, the_device};
  }
  void copy_data(void* to, const void* from, size_t count) const override { default_copy_data(to, from, count); }

 private:
  struct Block {
    c10::DataPtr memory;
    int64_t size;
  };
  static void release(void* context) {
    const std::unique_ptr<Block> block(static_cast<Block*>(context));
    const std::scoped_lock lock(tally_mutex);
    tally.held -= block->size;
  }
};
DeviceMemory device_memory;

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  c10::Device getDeviceFromPtr(void* /*data*/) const override { return the_device; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
};

// The same memory, as a CPU tensor.
at::Tensor seen_from_host(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.is_cpu()) return tensor;
  const auto options = at::TensorOptions(tensor.scalar_type());
  if (tensor.numel() == 0) return at::empty(tensor.sizes(), options);
  return at::from_blob(
      tensor.data_ptr(), tensor.sizes(), tensor.strides(), [keep = tensor.storage()](void*) {}, options);
}

at::Tensor new_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<at::ScalarType> type,
                       std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                       std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(sizes, strides, &device_memory, device_keys, type.value_or(at::kFloat));
}

at::Tensor new_dense(c10::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                     std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/,
                     std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &device_memory, device_keys, type.value_or(at::kFloat), format);
}

at::Tensor moved_to_device(const at::Tensor& host) {
  if (!host.defined()) return host;
  const at::Tensor dense = host.is_non_overlapping_and_dense() ? host : host.contiguous();
  const at::Tensor tensor = new_strided(dense.sizes(), dense.strides(), dense.scalar_type(), {}, {}, {});
  seen_from_host(tensor).copy_(dense);
  return tensor;
}

void inject_faults(std::string_view operation, const at::Tensor& result) {
  for (Fault& fault : faults()) {
    if (fault.operation != operation || !result.defined() || result.numel() == 0) continue;
    TORCH_CHECK(fault.kind != "lost", "CUDA error: unspecified launch failure");
    if (fault.kind == "slow") done_at.at(current) = time_on(current) + 0.1;
    if (fault.kind == "hangs") sleep_until(now() + 3600);
    if (fault.kind == "flips" || (fault.kind == "glitches" && ++fault.calls == 3))
      *static_cast<uint8_t*>(result.data_ptr()) ^= 1;
  }
}

at::Tensor copy_between(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  if (from.is_cpu() != to.is_cpu() && !non_blocking) synchronize_host(current);
  seen_from_host(to).copy_(seen_from_host(from));
  if (to.is_cpu()) inject_faults("download", to);
  return to;
}

c10::IValue map_tensors(const c10::IValue& value, const std::function<at::Tensor(const at::Tensor&)>& convert) {
  if (value.isTensor()) return convert(value.toTensor());
  if (!value.isTensorList()) return value;
  std::vector<at::Tensor> tensors = value.toTensorVector();
  std::ranges::transform(tensors, tensors.begin(), convert);
  return tensors;
}

void compute_on_host(const c10::OperatorHandle& operation, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = operation.schema();
  // Each is a tensor on the device, and the host's view of it.
  std::vector<std::pair<at::Tensor, at::Tensor>> views;
  for (auto argument = stack->end() - std::ssize(schema.arguments()); argument != stack->end(); ++argument) {
    *argument = map_tensors(*argument, [&](const at::Tensor& tensor) {
      if (!tensor.defined()) return tensor;
      TORCH_CHECK(!tensor.is_cpu() || tensor.dim() == 0, schema.name(), " was given a tensor that is on the host");
      return tensor.is_cpu() ? tensor : views.emplace_back(tensor, seen_from_host(tensor)).second;
    });
  }
  queue_operation();
  if (schema.name() == "aten::_local_scalar_dense") synchronize_host(current);
  operation.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);

  for (const auto& [tensor, view] : views) {
    // An empty output was given its size.
    if (tensor.numel() == 0 && view.numel() > 0) {
      tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(moved_to_device(view).storage());
      tensor.unsafeGetTensorImpl()->set_sizes_and_strides(view.sizes(), view.strides());
    }
  }
  for (auto result = stack->end() - std::ssize(schema.returns()); result != stack->end(); ++result) {
    *result = map_tensors(*result, [&](const at::Tensor& host) {
      if (schema.name() == "aten::convolution" && environment_variable("STAND_IN_FAULTY")) host.select(1, 0).add_(1);
      inject_faults(schema.name(), host);
      const auto given = std::ranges::find_if(views, [&](const auto& pair) { return pair.second.is_same(host); });
      return given != views.end() ? given->first : moved_to_device(host);
    });
  }
}

at::Tensor convolve_and_relu(const at::Tensor& x, const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                             c10::IntArrayRef stride, c10::IntArrayRef padding, c10::IntArrayRef dilation,
                             int64_t groups) {
  ++tally.fused_convolutions;
  return at::conv2d(x, weight, bias, stride, padding, dilation, groups).relu_();
}

at::Tensor convolve_add_and_relu(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& z,
                                 const std::optional<at::Scalar>& alpha, const std::optional<at::Tensor>& bias,
                                 c10::IntArrayRef stride, c10::IntArrayRef padding, c10::IntArrayRef dilation,
                                 int64_t groups) {
  ++tally.fused_convolutions;
  return at::conv2d(x, weight, bias, stride, padding, dilation, groups).add_(z, alpha.value_or(1)).relu_();
}

// LibTorch expects a device to have this in one kernel. Autograd records these parts in its place.
std::tuple<at::Tensor, at::Tensor, at::Tensor> lstm_cell(const at::Tensor& from_input, const at::Tensor& from_state,
                                                         const at::Tensor& cell,
                                                         const std::optional<at::Tensor>& input_bias,
                                                         const std::optional<at::Tensor>& state_bias) {
  at::Tensor sum = from_input.add(from_state);
  if (input_bias && state_bias) sum = sum.add(*input_bias).add(*state_bias);
  const std::vector<at::Tensor> gates = sum.chunk(4, 1);
  const at::Tensor next = gates[1].sigmoid().mul(cell).add(gates[0].sigmoid().mul(gates[2].tanh()));
  return {gates[3].sigmoid().mul(next.tanh()), next, sum};
}

void register_device() {
  static const Streams streams;
  static Hooks hooks;
  c10::register_privateuse1_backend("standin");
  c10::impl::registerDeviceGuard(kType, &streams);
  c10::SetAllocator(kType, &device_memory);
  at::RegisterPrivateUse1HooksInterface(&hooks);

  const auto on_host = [] { return torch::CppFunction::makeFromBoxedFunction<compute_on_host>(); };
  // They are never destroyed, since that would unregister the kernels.
  (new torch::Library(torch::Library::IMPL, "_", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__))
      ->fallback(on_host());
  torch::Library& aten =
      *new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  aten.impl("empty.memory_format", new_dense).impl("empty_strided", new_strided).impl("_copy_from", copy_between);
  aten.impl("as_strided", at::native::as_strided_tensorimpl)
      .impl("view", at::native::view)
      .impl("_reshape_alias", at::native::_reshape_alias);
  aten.impl("cudnn_convolution_relu", convolve_and_relu).impl("cudnn_convolution_add_relu", convolve_add_and_relu);
  aten.impl("_thnn_fused_lstm_cell", lstm_cell);
  (new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::AutogradPrivateUse1, __FILE__, __LINE__))
      ->impl("_thnn_fused_lstm_cell", lstm_cell);
  // LibTorch would look for a back end's own convolution, and would fill these results through resizing.
  for (const char* name : {"convolution", "convolution_backward", "arange.start_step", "stack", "mse_loss"})
    aten.impl(name, on_host());
}

// Before main(), since autograd counts the devices only once.
[[maybe_unused]] const bool registered = (register_device(), true);

}  // namespace

Counts& counts() { return tally; }

std::vector<Fault>& faults() {
  static std::vector<Fault> all;
  return all;
}

double queue_operation() {
  static const double cost =
      parse_number<double>(environment_variable("STAND_IN_OPERATION_SECONDS").value_or("")).value_or(0);
  return done_at.at(current) = time_on(current) + cost;
}

}  // namespace gradmark::stand_in
