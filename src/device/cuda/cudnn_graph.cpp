#include "device/cuda/cudnn_graph.h"

#include <fmt/format.h>

#include "base/contains.h"
#include "base/error.h"

namespace gradmark::cudnn {
namespace {

using enum Convolution::Operand;

constexpr int kMostConfigurations = 64;

cudnnDataType_t data_type(DType type) {
  switch (type) {
    case DType::kBf16: return CUDNN_DATA_BFLOAT16;
    case DType::kFp16: return CUDNN_DATA_HALF;
    case DType::kInt8: return CUDNN_DATA_INT8;
    case DType::kInt32: return CUDNN_DATA_INT32;
    case DType::kFp32: return CUDNN_DATA_FLOAT;
    default: throw Error(fmt::format("no convolution is in {}", type));
  }
}

int64_t id_of(size_t operand) { return static_cast<int64_t>(operand) + 1; }

class GraphBuilder {
 public:
  explicit GraphBuilder(const Convolution& convolution) : c_(&convolution) {}

  std::vector<Descriptor> operations() && {
    if (c_->pass == Convolution::Pass::kForward) {
      add_forward();
    } else if (c_->pass == Convolution::Pass::kDataGradient) {
      add_convolution(
          CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
          {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
          operand(kY, c_->y));
    } else {
      add_convolution(
          CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
          {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
          operand(kY, c_->y));
    }
    return std::move(operations_);
  }

 private:
  // Each pass has names of its own for these.
  struct Attributes {
    cudnnBackendAttributeName_t x, w, y, convolution, alpha, beta;
  };

  static Descriptor tensor(int64_t id, const Shape& s, DType type, bool is_virtual) {
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(type))
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, s)
        .set(CUDNN_ATTR_TENSOR_STRIDES, Shape{s[1] * s[2] * s[3], 1, s[1] * s[3], s[1]})
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Shape{id})
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Shape{16})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .finalize();
  }

  Descriptor operand(Convolution::Operand which, const Shape& shape) const {
    return tensor(id_of(which), shape, c_->type_of(which), /*is_virtual=*/false);
  }
  Descriptor by_channel(Convolution::Operand which) const { return operand(which, {1, c_->y[1], 1, 1}); }
  // A value that is never stored.
  Descriptor between(DType type = DType::kFp32) { return tensor(next_id_++, c_->y, type, /*is_virtual=*/true); }
  DType sum_type() const { return c_->type_of(kX) == DType::kInt8 ? DType::kInt32 : DType::kFp32; }

  void add_convolution(cudnnBackendDescriptorType_t type, const Attributes& names, const Descriptor& y) {
    const Descriptor window =
        Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(sum_type()))
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Shape{2})
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, c_->paddings)
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, c_->paddings)
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, Shape{1, 1})
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, c_->strides)
            .finalize();
    operations_.push_back(Descriptor(type)
                              .set(names.x, operand(kX, c_->x))
                              .set(names.w, operand(kW, c_->w))
                              .set(names.y, y)
                              .set(names.convolution, window)
                              .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
                              .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
                              .finalize());
  }

  Descriptor pointwise(cudnnPointwiseMode_t mode, const Descriptor& x, const std::optional<Descriptor>& other,
                       const Descriptor& y) {
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    if (!other) function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
    if (other) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *other);
    operations_.push_back(operation.finalize());
    return y;
  }

  void add_sum(const Descriptor& x, const Descriptor& sums) {
    const Descriptor how =
        Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
            .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, CUDNN_REDUCE_TENSOR_ADD)
            .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .finalize();
    operations_.push_back(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                              .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, how)
                              .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x)
                              .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, sums)
                              .finalize());
  }

  // In the order that cuDNN's precompiled engines match.
  void add_forward() {
    int left = static_cast<int>(
        std::ranges::count(std::array{c_->has(kScales), c_->has(kResidual), c_->has(kBias), c_->relu}, true));
    const auto next = [&](DType type = DType::kFp32) { return left-- == 0 ? operand(kY, c_->y) : between(type); };
    Descriptor y = next(sum_type());
    add_convolution(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                    {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
                    y);
    if (c_->has(kScales)) y = pointwise(CUDNN_POINTWISE_MUL, y, by_channel(kScales), next());
    if (c_->has(kResidual)) {
      Descriptor residual = operand(kResidual, c_->y);
      if (c_->has(kResidualScale))
        residual = pointwise(CUDNN_POINTWISE_MUL, residual, by_channel(kResidualScale), between());
      y = pointwise(CUDNN_POINTWISE_ADD, y, residual, next());
    }
    if (c_->has(kBias)) y = pointwise(CUDNN_POINTWISE_ADD, y, by_channel(kBias), next());
    if (c_->relu) y = pointwise(CUDNN_POINTWISE_RELU_FWD, y, std::nullopt, next());
    if (!c_->has(kSums)) return;
    // The operation that is made for this takes only fp16.
    if (c_->type_of(kY) != DType::kFp16) {
      add_sum(y, by_channel(kSums));
      return add_sum(pointwise(CUDNN_POINTWISE_MUL, y, y, between()), by_channel(kSquares));
    }
    operations_.push_back(
        Descriptor(CUDNN_BACKEND_OPERATION_GEN_STATS_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATION_GENSTATS_MODE, CUDNN_TYPE_GENSTATS_MODE, CUDNN_GENSTATS_SUM_SQSUM)
            .set(CUDNN_ATTR_OPERATION_GENSTATS_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .set(CUDNN_ATTR_OPERATION_GENSTATS_XDESC, y)
            .set(CUDNN_ATTR_OPERATION_GENSTATS_SUMDESC, by_channel(kSums))
            .set(CUDNN_ATTR_OPERATION_GENSTATS_SQSUMDESC, by_channel(kSquares))
            .finalize());
  }

  const Convolution* c_;
  std::vector<Descriptor> operations_;
  int64_t next_id_ = id_of(kOperands);
};

// cuDNN fills in descriptors that the caller has made.
std::vector<Descriptor> descriptors_of(const Descriptor& owner, cudnnBackendAttributeName_t name,
                                       cudnnBackendDescriptorType_t type, int64_t most) {
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> raw(most);
  for (cudnnBackendDescriptor_t& one : raw) one = found.emplace_back(type).get();
  int64_t count = 0;
  check(cudnnBackendGetAttribute(owner.get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, &count,
                                 static_cast<void*>(raw.data())),
        "list its engines");
  found.erase(found.begin() + std::min(count, most), found.end());
  return found;
}

// As in PyTorch: never inputs that are rounded down, and tensor cores for fp32 only as tf32.
bool keeps_precision(const Descriptor& configuration, const Convolution& convolution) {
  const Descriptor engine =
      descriptors_of(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  int64_t count = 0;
  check(cudnnBackendGetAttribute(engine.get(), CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                 std::ssize(notes), &count, notes.data()),
        "describe an engine");
  notes.resize(std::min(count, std::ssize(notes)));
  const bool is_fp32 = convolution.type_of(kX) == DType::kFp32 && !convolution.tf32;
  return !contains(notes, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) &&
         !(is_fp32 && contains(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE));
}

}  // namespace

void check(cudnnStatus_t status, const char* doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string cause = fmt::format("cuDNN could not {}: {}", doing, cudnnGetErrorString(status));
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) throw DoesNotFit(cause, "lower --batch");
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) throw Unsupported(cause, "use --engine torch");
  throw Error(cause, "run `gradmark selftest`, or use --engine torch");
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : parts_(std::make_shared<Parts>()) {
  check(cudnnBackendCreateDescriptor(type, &parts_->own), "make a descriptor");
}

Descriptor& Descriptor::set_array(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, size_t count,
                                  const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, static_cast<int64_t>(count), values), "set an attribute");
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& others) {
  std::vector<cudnnBackendDescriptor_t> raw;
  raw.reserve(others.size());
  for (const Descriptor& other : others) raw.push_back(parts_->held.emplace_back(other).get());
  return set_array(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw.size(), static_cast<const void*>(raw.data()));
}

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(get()), "finalize a descriptor");
  return *this;
}

std::vector<Descriptor> engine_configurations(const Convolution& convolution, const Target& target) {
  std::vector<Descriptor> configurations;
  try {
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    if (!target.description) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, target.handle);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, GraphBuilder(convolution).operations()).finalize();
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
      heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
      if (target.description) heuristics.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *target.description);
      if (cudnnBackendFinalize(heuristics.get()) != CUDNN_STATUS_SUCCESS) continue;
      for (Descriptor& configuration : descriptors_of(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                      CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostConfigurations)) {
        if (keeps_precision(configuration, convolution)) configurations.push_back(configuration.keep(heuristics));
      }
    }
  } catch (const DoesNotFit&) {
    throw;
  } catch (const Error&) {
    // Releases differ in what they call a fusion that they do not know.
    return configurations;
  }
  return configurations;
}

std::optional<ExecutionPlan> execution_plan(const Descriptor& configuration, const Target& target) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  if (target.description) {
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *target.description);
  } else {
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, target.handle);
  }
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  if (cudnnBackendFinalize(plan.get()) != CUDNN_STATUS_SUCCESS) return std::nullopt;
  int64_t bytes = 0;
  check(cudnnBackendGetAttribute(plan.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, nullptr,
                                 &bytes),
        "size a workspace");
  return ExecutionPlan{plan, static_cast<size_t>(bytes)};
}

Descriptor variant_pack(const Convolution::Addresses& addresses, void* workspace) {
  Shape ids;
  std::vector<void*> given;
  for (size_t operand = 0; operand < addresses.size(); ++operand) {
    if (addresses.at(operand) == nullptr) continue;
    ids.push_back(id_of(operand));
    given.push_back(addresses.at(operand));
  }
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, given.size(),
                 static_cast<const void*>(given.data()))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
      .finalize();
}

}  // namespace gradmark::cudnn
