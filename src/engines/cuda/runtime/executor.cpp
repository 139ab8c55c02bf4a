#include "engines/cuda/runtime/executor.h"

#include <ATen/ops/_scaled_mm.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include <climits>
#include <ranges>

#include "base/overloaded.h"
#include "device/aten.h"
#include "engines/cuda/plan/kernel_source.h"
#include "engines/torch/device_weights.h"
#include "engines/torch/sequences.h"

namespace gradmark::cuda {
namespace {

template <class Kind>
const Kind* first_of(const Action& action) {
  for (const Call& call : action.ways | std::views::join) {
    if (const auto* found = std::get_if<Kind>(&call)) return found;
  }
  return nullptr;
}

std::string key_of(const Action& action) {
  std::string key;
  for (const Call& call : action.ways | std::views::join) {
    if (const auto* one = std::get_if<Convolve>(&call)) key += describe(one->convolution) + "; ";
  }
  return key;
}

}  // namespace

Executor::Executor(Plan& plan, const EngineSettings& settings, const std::string& gpu_name, SharedConstants& constants)
    : plan_(&plan),
      peers_(settings.peers),
      arena_(at::empty({static_cast<int64_t>(aligned(plan.place(), 256))},
                       at::TensorOptions(at::kByte).device(to_aten(settings.device)))),
      autotuner_(settings, gpu_name) {
  // NaN in every type, so that reading what no kernel wrote cannot go unnoticed.
  arena_.fill_(0xff);
  for (const auto& entry : plan.persistents()) view(entry.second).zero_();
  for (const Constant& constant : plan.constants()) load(constant, constants);
  std::map<int, size_t> last_uses;
  for (size_t i = 0; i < plan.actions().size(); ++i) {
    for (const Call& call : plan.actions()[i].ways | std::views::join) {
      for (const Tensor& tensor : operands_of(call)) {
        if (plan.is_borrowed(tensor)) last_uses[tensor.buffer.id] = i;
      }
    }
  }
  returned_after_.resize(plan.actions().size());
  for (const auto& [buffer, action] : last_uses) returned_after_[action].push_back(buffer);

  const std::vector<const Launch*> launches = launches_of(plan);
  std::vector<KernelSource> sources;
  sources.reserve(launches.size());
  for (const Launch* one : launches) sources.push_back(source_of(one->kernel));
  std::vector<Kernel> loaded = load_kernels(sources);
  for (size_t i = 0; i < launches.size(); ++i) kernels_[launches[i]] = std::move(loaded[i]);
}

void Executor::load(const Constant& constant, SharedConstants& constants) {
  const Tensor& tensor = constant.tensor;
  at::Tensor& shared = constants[constant.key];
  const bool is_new = !shared.defined();
  outside_[tensor.buffer.id] = is_new ? at::zeros({static_cast<int64_t>(tensor.bytes())}, arena_.options()) : shared;
  if (!is_new) return;
  if (constant.values) {
    const at::Tensor target = view(tensor, constant.shape);
    target.copy_(aten::upload(constant.values(), constant.shape, target.options()));
  }
  shared = outside_[tensor.buffer.id];
}

void* Executor::address(const Tensor& tensor) const {
  if (!tensor) return nullptr;
  const auto found = outside_.find(tensor.buffer.id);
  return found != outside_.end() ? static_cast<std::byte*>(found->second.data_ptr()) + tensor.buffer.offset
                                 : static_cast<std::byte*>(arena_.data_ptr()) + plan_->offset_of(tensor);
}

at::Tensor Executor::view(const Tensor& tensor) const {
  const auto found = outside_.find(tensor.buffer.id);
  const bool is_outside = found != outside_.end();
  const size_t offset = is_outside ? tensor.buffer.offset : plan_->offset_of(tensor);
  return (is_outside ? found->second : arena_)
      .narrow(0, static_cast<int64_t>(offset),
              ((tensor.rows - 1) * tensor.pitch + tensor.channels) * size_of(tensor.type))
      .view(to_aten(tensor.type))
      .as_strided({tensor.rows, tensor.channels}, {tensor.pitch, 1});
}

at::Tensor Executor::view(const Tensor& tensor, const Shape& shape) const {
  if (shape.size() != 4) return view(tensor).view(shape);
  return view(tensor)
      .view({shape[0], shape[2], shape[3], tensor.channels})
      .narrow(3, 0, shape[1])
      .permute({0, 3, 1, 2});
}

void Executor::bind(const std::vector<at::Tensor>& inputs) {
  for (const auto& [buffer, port] : plan_->ports()) outside_[buffer] = inputs.at(port);
}

void Executor::multiply(const Multiply& call) const {
  const at::Tensor a = call.transposes_a ? view(call.a).t() : view(call.a);
  const at::Tensor b = call.transposes_b ? view(call.b).t() : view(call.b);
  const std::optional<at::Tensor> bias = call.bias ? std::optional(view(call.bias).flatten()) : std::nullopt;
  at::Tensor product = view(call.product);
  if (call.a_scale) {
    at::_scaled_mm_out(product, a, b, view(call.a_scale).squeeze(), view(call.b_scale).squeeze(), bias, {},
                       product.scalar_type());
  } else if (bias) {
    at::addmm_out(product, *bias, a, b);
  } else {
    at::mm_out(product, a, b);
  }
}

at::Tensor Executor::heads_of(const Tensor& tensor, const Attend& call) const {
  const int64_t size = call.output.channels / call.attention.heads;
  return view(tensor).view({call.samples, tensor.rows / call.samples, tensor.channels / size, size}).transpose(1, 2);
}

// The fused kernels write token by token, so this copies nothing.
void Executor::lend(const Tensor& borrowed, const at::Tensor& heads) {
  outside_[borrowed.buffer.id] = heads.detach().transpose(1, 2).contiguous().view(-1).view(at::kByte);
}

// Autograd records this one operation, since it knows which backward kernel goes with the one that LibTorch chose.
void Executor::attend(const Attend& call) {
  std::vector<at::Tensor> parts;
  parts.reserve(4);
  // With versions of their own, since all that lies in the arena shares one.
  for (const Tensor& part : call.parts)
    parts.push_back(heads_of(part, call).variable_data().set_requires_grad(call.training));
  parts.push_back(aten::dot_product_attention(call.attention, parts[0], parts[1], parts[2], call.training));
  lend(call.output, parts.back());
  if (call.training) attended_[call.output.buffer.id] = std::move(parts);
}

void Executor::attend_backward(const AttendBackward& call) {
  const std::vector<at::Tensor> parts = std::move(attended_.at(call.forward.output.buffer.id));
  const std::vector<at::Tensor> gradients =
      torch::autograd::grad({parts[3]}, {parts[0], parts[1], parts[2]}, {heads_of(call.dy, call.forward)});
  for (size_t i = 0; i < gradients.size(); ++i) lend(call.gradients.at(i), gradients[i]);
}

void Executor::attend_prompts(const AttendPrompts& call) const {
  const int64_t size = call.output.channels / call.attention.heads;
  const auto heads = [&](const at::Tensor& rows) { return rows.unflatten(1, {-1, size}).transpose(0, 1).unsqueeze(0); };
  for (const auto& [first, count, slots] : prompts_) {
    heads(view(call.output).narrow(0, first, count))
        .copy_(aten::dot_product_attention(call.attention, heads(view(call.queries).narrow(0, first, count)),
                                           heads(view(call.keys).index_select(0, slots)),
                                           heads(view(call.values).index_select(0, slots)), /*training=*/false));
  }
}

void Executor::run_action(size_t index) {
  runs_[index]();
  for (const int buffer : returned_after_[index]) outside_.erase(buffer);
}

Executor::Run Executor::prepare(const Call& call) {
  return std::visit<Run>(
      Overloaded{[&](const Launch& one) {
                   // An input's address may change from step to step.
                   return [this, &one, &kernel = kernels_.at(&one)] {
                     std::vector<void*> addresses;
                     addresses.reserve(one.operands.size());
                     for (const Tensor& tensor : one.operands) addresses.push_back(address(tensor));
                     kernel(one.blocks, addresses);
                   };
                 },
                 [&](const Convolve& one) -> Run {
                   Convolution::Addresses addresses{};
                   for (size_t i = 0; i < addresses.size(); ++i) addresses.at(i) = address(one.operands.at(i));
                   const ConvolutionAlgorithm* algorithm = autotuner_.algorithm_for(one.convolution, addresses);
                   if (algorithm == nullptr) return {};
                   return [this, algorithm, addresses] { algorithm->run(addresses, autotuner_.workspace()); };
                 },
                 [&](const Multiply& one) { return [this, &one] { multiply(one); }; },
                 [&](const Attend& one) { return [this, &one] { attend(one); }; },
                 [&](const AttendBackward& one) { return [this, &one] { attend_backward(one); }; },
                 [&](const AttendPrompts& one) { return [this, &one] { attend_prompts(one); }; },
                 [&](const AllReduce& one) {
                   return [this, values = std::span(static_cast<float*>(address(one.values)), one.values.count())] {
                     pending_.push_back(peers_->all_reduce_async(on_device(values)));
                   };
                 },
                 [&](AwaitAllReduces) { return [this] { wait_all(pending_); }; }},
      call);
}

Executor::Run Executor::prepare(const Way& way) {
  std::vector<Run> calls;
  for (const Call& call : way) {
    if (!calls.emplace_back(prepare(call))) return {};
  }
  return [calls] {
    for (const Run& call : calls) call();
  };
}

Executor::Run Executor::settle(const Action& action) {
  const std::optional<size_t> chosen =
      autotuner_.choose(key_of(action), action.ways.size(), [&](size_t way) { return prepare(action.ways[way]); });
  if (!chosen) {
    const Convolution& convolution = first_of<Convolve>(action)->convolution;
    const std::string cause = "cuDNN has no algorithm for the " + describe(convolution);
    if (autotuner_.ran_short() || std::max(element_count(convolution.x), element_count(convolution.y)) > INT_MAX)
      throw DoesNotFit(cause + ", at this size", "lower --batch");
    throw Unsupported(cause, "use another --precision, or --engine torch");
  }
  choices_ += action.ways.size() > 1 ? 1 : 0;
  fused_ += *chosen > 0 ? 1 : 0;
  return prepare(action.ways[*chosen]);
}

void Executor::tune(const std::function<std::vector<at::Tensor>()>& inputs) {
  const bool convolves = std::ranges::any_of(plan_->actions(), first_of<Convolve>);
  if (convolves) bind(inputs());
  for (const Action& action : plan_->actions()) {
    runs_.push_back(settle(action));
    const bool is_pass = action.phase == Phase::kForward || action.phase == Phase::kBackward;
    if (convolves && is_pass && first_of<AllReduce>(action) == nullptr) run_action(runs_.size() - 1);
  }
  autotuner_.save();
}

void Executor::run(const std::vector<at::Tensor>& inputs, const std::function<void(const Action&)>& before) {
  bind(inputs);
  for (size_t i = 0; i < runs_.size(); ++i) {
    if (before) before(plan_->actions()[i]);
    run_action(i);
  }
}

}  // namespace gradmark::cuda
