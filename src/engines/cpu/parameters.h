#pragma once

#include <array>
#include <vector>

#include "engines/cpu/plan/plan.h"

namespace gradmark::cpu {

// The fp32 master weights of a training plan. Weights, gradients and each of the optimiser's slots are flat arrays
// with the same layout, so that an update is one pass, whatever layouts the layers chose. In inference they are
// the model's constants.
class Parameters {
 public:
  struct Entry {
    Tensor value;
    // Empty for running statistics.
    Tensor gradient;
  };

  // The arguments must live until the plan is allocated.
  Parameters(Plan& plan, const Graph& graph, const Weights& weights, bool training);

  // Gives a parameter its place, followed by zeros up to a whole block of channels. Layers that share one must ask for
  // the same layout.
  Entry declare(int index, const Layout& layout);
  const Entry& operator[](int index) const { return entries_[index]; }

  // The bytes declared so far. Layers declare in forward order, so gradients become ready from the end backwards.
  size_t bytes() const { return bytes_; }

  // Copies rank 0's weights to all ranks once the plan is allocated. Call it after every parameter has been declared.
  void broadcast_from_first(Collectives& peers);
  // Appends the start of an all-reduce of the gradients between two offsets.
  void add_exchange(Collectives& peers, size_t begin, size_t end);

  // Appends the wait for all of them.
  void add_wait();
  // Appends the optimiser's pass, after every parameter has been declared. It sets outcome.gradients_all_zero.
  void add_update(const Optimizer& optimizer, StepOutcome& outcome);

  // Once the plan is allocated.
  std::vector<StatePiece> state_pieces() const;
  int64_t& updates() { return updates_; }

 private:
  uint64_t layout_signature() const;

  Plan* plan_;
  const Graph* graph_;
  const Weights* weights_;
  Buffer values_;
  Buffer gradients_;
  std::array<Buffer, 2> slots_;
  int64_t updates_ = 0;
  bool training_;
  size_t bytes_ = 0;
  std::vector<Work> pending_;
  std::vector<Entry> entries_;
};

}  // namespace gradmark::cpu
