#pragma once

#include <deque>

#include "engines/torch/device_weights.h"
#include "engines/torch/step.h"
#include "graph/blocks.h"

namespace gradmark::aten {

// A graph's parameters in one flat array for each block, of which each rank may own just a share. It moves them between
// the ranks, and adds up their gradients.
//
// The parameters that a pass computes with are views that never move. Under full sharding the even blocks take turns in
// one buffer and the odd ones in another, so what autograd has saved is right again once its block is gathered again.
class FlatParameters {
 public:
  // It reads only the tensors that overlap this rank's shares, one at a time.
  FlatParameters(const Graph& graph, const std::vector<Block>& blocks, const EngineSettings& settings,
                 const Weights& weights);

  // By parameter. Those that need no care, such as running statistics, are undefined.
  const std::vector<at::Tensor>& views() const { return views_; }
  // What this rank updates, in fp32, each with its gradient attached.
  std::vector<at::Tensor> owned() const;
  // Of the trained parameters. Each of the optimiser's `slots` has a tensor for each of owned().
  std::vector<StatePiece> state_pieces(const std::vector<std::vector<at::Tensor>>& slots) const;

  // `on_wait` is told as each wait for other ranks begins and ends.
  void begin_step(std::function<void(bool begins)> on_wait);
  // Starts to gather a block's weights. The second also waits for them.
  void prefetch(int block);
  void gather(int block);
  // After a backward pass through a block: adds its gradients to the step's.
  void collect(int block);
  // After the step's last: starts to sum them over the ranks.
  void reduce(int block);
  void finish_reducing() { leave_reducing(0); }

  // A whole parameter or its gradient; undefined if it has no view. With shards, all ranks must ask alike.
  at::Tensor value_of(int index) const { return whole_of(index, &Group::own); }
  at::Tensor gradient_of(int index) const { return whole_of(index, &Group::own_gradient); }

 private:
  // Memory that weights are gathered in.
  struct Buffer {
    int64_t size = 0;
    at::Tensor memory;
    int holder = -1;
    std::optional<Work> arriving;
  };

  // A block's trained parameters, or its frozen ones. Tied ones have groups of their own, which stay for a whole step.
  struct Group {
    int block = 0;
    bool is_trained = false;
    std::vector<int> parameters;
    // A whole number of aligned shares.
    int64_t size = 0;
    int buffer = -1;
    int first_reader = 0;
    at::Tensor whole, own;
    at::Tensor gradient, own_gradient;
  };

  void form_groups(const std::vector<Block>& blocks);
  void allocate_weights();
  void allocate_gradients();
  void load(const Group& group, const Weights& weights) const;
  at::Tensor share_of(const at::Tensor& flat) const;
  at::Tensor view_of(const at::Tensor& flat, int index) const;
  void wait_for(const Work& work) const;
  void leave_reducing(size_t most);
  at::Tensor whole_of(int index, at::Tensor Group::* member) const;

  const Graph* graph_;
  Collectives* peers_;
  Shard shard_;
  int ranks_;
  int rank_;
  // Of the views.
  at::TensorOptions options_;
  std::vector<Group> groups_;
  std::vector<Buffer> buffers_;
  // By block: the groups that it reads.
  std::vector<std::vector<int>> read_by_;
  // By parameter.
  std::vector<int> group_of_;
  std::vector<int64_t> offsets_;
  std::vector<at::Tensor> views_;
  std::vector<bool> has_gradient_;
  std::deque<std::pair<const Group*, Work>> reducing_;
  std::function<void(bool)> on_wait_;
  // The last share that whole_of() was asked for, and what it gathered.
  mutable std::pair<const at::Tensor*, at::Tensor> last_whole_;
};

}  // namespace gradmark::aten
