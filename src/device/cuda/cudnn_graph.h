#pragma once

#include <cudnn.h>

#include <memory>
#include <span>
#include <vector>

#include "device/convolution.h"

// A Convolution in the terms of cuDNN's graph API. Nothing here needs a GPU, if a description of one stands for it.
namespace gradmark::cudnn {

// One of cuDNN's objects. It keeps those that it was given alive.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return parts_->own; }

  // These throw Error.
  Descriptor& set_array(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, size_t count,
                        const void* values);
  template <class Value>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, Value value) {
    return set_array(name, type, 1, static_cast<const void*>(&value));
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const Shape& values) {
    return set_array(name, CUDNN_TYPE_INT64, values.size(), values.data());
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& others);
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& other) { return set(name, std::vector{other}); }
  Descriptor& keep(const Descriptor& other) {
    parts_->held.push_back(other);
    return *this;
  }
  // Throws Unsupported if cuDNN has no way to do it.
  Descriptor& finalize();

 private:
  struct Parts {
    Parts() = default;
    Parts(const Parts&) = delete;
    Parts& operator=(const Parts&) = delete;
    ~Parts() { cudnnBackendDestroyDescriptor(own); }

    cudnnBackendDescriptor_t own = nullptr;
    std::vector<Descriptor> held;
  };

  std::shared_ptr<Parts> parts_;
};

// What to plan for: a handle, or else a description of a GPU.
struct Target {
  cudnnHandle_t handle = nullptr;
  std::optional<Descriptor> description;
};

// The heuristics' choices and then the fall-backs, without those that would lower the precision.
std::vector<Descriptor> engine_configurations(const Convolution& convolution, const Target& target);

struct ExecutionPlan {
  Descriptor descriptor;
  size_t workspace_bytes;
};
std::optional<ExecutionPlan> execution_plan(const Descriptor& configuration, const Target& target);

Descriptor variant_pack(const Convolution::Addresses& addresses, void* workspace);

// Throws Unsupported, DoesNotFit or Error.
void check(cudnnStatus_t status, const char* doing);

}  // namespace gradmark::cudnn
