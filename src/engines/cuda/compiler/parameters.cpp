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
    : plan_(&plan), graph_(&graph), type_(type), declared_(graph.parameters.size()) {
  add_flat(DType::kFp32);
}

void Parameters::add_flat(DType gradient_type) {
  const Tensor value = plan_->persistent(DType::kFp32, 0, kParameterRow);
  flats_.push_back({value, type_ == DType::kFp32 ? value : plan_->persistent(type_, 0, kParameterRow),
                    plan_->persistent(gradient_type, 0, kParameterRow)});
}

Trained Parameters::take(size_t flat, int64_t rows, int channels) {
  if (flat == flats_.size()) add_flat(type_);
  const int64_t first = flats_[flat].value.count();
  flats_[flat].value.rows += static_cast<int64_t>(aligned(rows * channels, kParameterRow) / kParameterRow);
  return flats_[flat].part(first, rows, channels);
}

const Trained& Parameters::declare(int index, int64_t rows, int channels) {
  if (!graph_->parameters[index].trainable) return declared_[index] = {plan_->persistent(DType::kFp32, rows, channels)};
  return declared_[index] = take(0, rows, channels);
}

Trained Parameters::declare_stacked(const std::vector<int>& indices, int64_t rows, int channels,
                                    bool has_narrow_gradient) {
  if (declared_[indices[0]].value) return declared_[indices[0]].part(0, rows, channels);
  const Trained all = take(has_narrow_gradient && type_ != DType::kFp32 ? 1 : 0, rows, channels);
  int64_t first = 0;
  for (const int index : indices) {
    const Shape& shape = graph_->parameters[index].shape;
    declared_[index] = all.part(first, element_count(shape) / shape.back(), static_cast<int>(shape.back()));
    first += element_count(shape);
  }
  return all;
}

void Parameters::close() {
  for (Trained& flat : flats_) {
    for (Tensor* tensor : {&flat.value, &flat.narrow, &flat.gradient}) plan_->resize(*tensor, flat.value.rows);
  }
  std::erase_if(flats_, [](const Trained& flat) { return flat.value.rows == 0; });
}

Tensor Parameters::gradients(size_t begin_byte, size_t end_byte) const {
  return flats_[0].gradient.part(static_cast<int64_t>(begin_byte / sizeof(float)),
                                 static_cast<int64_t>((end_byte - begin_byte) / sizeof(float) / kParameterRow),
                                 kParameterRow);
}

void Parameters::add_update(const Optimizer& optimizer, const Tensor& state, const Tensor& scaling_state) {
  const auto grid_of = [&](const Trained& flat) { return plan_->grid(flat.value.rows, kParameterRow, /*width=*/4); };
  for (const Trained& flat : flats_) {
    if (scaling_state) plan_->add(launch("find_overflow", grid_of(flat), {flat.gradient, state}));
  }
  const kernels::Update update{
      .rule = rule_of(optimizer.kind),
      .learning_rate = static_cast<float>(optimizer.learning_rate),
      .weight_decay = static_cast<float>(optimizer.weight_decay),
      .epsilon = static_cast<float>(optimizer.kind == OptimizerKind::kAdadelta ? kAdadeltaEpsilon : optimizer.epsilon),
      .first = decay_of(optimizer.is_adam() ? optimizer.beta1 : optimizer.momentum),
      .second = decay_of(optimizer.is_adam() ? optimizer.beta2 : optimizer.rms_decay)};
  for (Trained& flat : flats_) {
    for (int slot = 0; slot < optimizer.slots(); ++slot)
      flat.slots.at(slot) = plan_->persistent(DType::kFp32, flat.value.rows, kParameterRow);
    const Tensor narrow = flat.narrow.starts_as(flat.value) ? Tensor() : flat.narrow;
    plan_->add(launch("update", grid_of(flat),
                      {state, scaling_state, flat.gradient, flat.value, flat.slots[0], flat.slots[1], narrow}, update));
  }
}

}  // namespace gradmark::cuda
