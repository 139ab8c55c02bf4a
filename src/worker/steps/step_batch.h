#pragma once

#include "data/batch.h"
#include "engines/engine.h"
#include "graph/synthetic.h"

namespace gradmark {

// What one step is given. It points into its source, and is valid until that gives the next.
struct StepBatch {
  Inputs inputs;
  // How many of the model's unit count; 0 for padding.
  int64_t units = 0;
  bool images_on_device = false;

  void start_on(Workload& workload) const {
    images_on_device ? workload.start_step_on_device(inputs) : workload.start_step(inputs);
  }
};

inline StepBatch step_batch_of(const Batch& batch) {
  const bool on_device = !batch.on_device.empty();
  return {
      {on_device ? batch.on_device : std::as_bytes(std::span(batch.pixels)), std::as_bytes(std::span(batch.labels))},
      batch.count,
      on_device};
}

inline StepBatch next_step_batch(SyntheticInputs& synthetic) {
  Inputs inputs = synthetic.next();
  return {std::move(inputs), synthetic.units()};
}

// An image classifier's.
inline std::span<const int64_t> labels_of(const StepBatch& batch) {
  return {reinterpret_cast<const int64_t*>(batch.inputs.at(1).data()), batch.inputs[1].size() / sizeof(int64_t)};
}

}  // namespace gradmark
