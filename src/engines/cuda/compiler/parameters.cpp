#include "engines/cuda/compiler/parameters.h"

#include <cmath>

namespace gradmark::cuda {
namespace {

// Each parameter starts at a multiple of this many values, which is 256 bytes in 16 bits.
constexpr int kParameterRow = 128;

kernels::Decay decay_of(double keep) {
  return {static_cast<float>(keep), static_cast<float>(1 - keep), static_cast<float>(std::log(keep))};
}

kernels::Rule rule_of(OptimizerKind kind) {
  using enum kernels::Rule;
  switch (kind) {
    case OptimizerKind::kMomentum: return kMomentum;
    case OptimizerKind::kNesterov: return kNesterov;
    case OptimizerKind::kAdam: return kAdam;
    case OptimizerKind::kAdamW: return kAdamW;
    case OptimizerKind::kRmsProp: return kRmsProp;
    case OptimizerKind::kAdadelta: return kAdadelta;
    case OptimizerKind::kSgd: break;
  }
  return kSgd;
}

}  // namespace

Parameters::Parameters(Plan& plan, const Graph& graph, DType type)
    : plan_(&plan), graph_(&graph), declared_(graph.parameters.size()) {
  all_.value = plan.persistent(DType::kFp32, 0, kParameterRow);
  all_.narrow = type == DType::kFp32 ? all_.value : plan.persistent(type, 0, kParameterRow);
  all_.gradient = plan.persistent(DType::kFp32, 0, kParameterRow);
}

const Trained& Parameters::declare(int index, int64_t rows, int channels) {
  if (!graph_->parameters[index].trainable) return declared_[index] = {plan_->persistent(DType::kFp32, rows, channels)};
  const int64_t first = used_;
  used_ += static_cast<int64_t>(aligned(rows * channels, kParameterRow));
  return declared_[index] = {all_.value.part(first, rows, channels), all_.narrow.part(first, rows, channels),
                             all_.gradient.part(first, rows, channels)};
}

void Parameters::close() {
  for (Tensor* flat : {&all_.value, &all_.narrow, &all_.gradient}) plan_->resize(*flat, used_ / kParameterRow);
}

Tensor Parameters::gradients(size_t begin_byte, size_t end_byte) const {
  return all_.gradient.part(static_cast<int64_t>(begin_byte / sizeof(float)),
                            static_cast<int64_t>((end_byte - begin_byte) / sizeof(float) / kParameterRow),
                            kParameterRow);
}

void Parameters::add_update(const Optimizer& optimizer, const Tensor& state, const Tensor& scaling_state) {
  const Grid grid = plan_->grid(all_.value.rows, kParameterRow, /*width=*/4);
  if (scaling_state) plan_->add(launch("find_overflow", grid, {all_.gradient, state}));
  const auto slot = [&](int index) {
    return index < optimizer.slots() ? plan_->persistent(DType::kFp32, all_.value.rows, kParameterRow) : Tensor();
  };
  const kernels::Update update{
      .rule = rule_of(optimizer.kind),
      .learning_rate = static_cast<float>(optimizer.learning_rate),
      .weight_decay = static_cast<float>(optimizer.weight_decay),
      .epsilon = static_cast<float>(optimizer.kind == OptimizerKind::kAdadelta ? kAdadeltaEpsilon : optimizer.epsilon),
      .first = decay_of(optimizer.is_adam() ? optimizer.beta1 : optimizer.momentum),
      .second = decay_of(optimizer.is_adam() ? optimizer.beta2 : optimizer.rms_decay)};
  const Tensor narrow = all_.narrow.starts_as(all_.value) ? Tensor() : all_.narrow;
  plan_->add(
      launch("update", grid, {state, scaling_state, all_.gradient, all_.value, slot(0), slot(1), narrow}, update));
}

}  // namespace gradmark::cuda
