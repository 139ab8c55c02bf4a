#pragma once

#include "comm/collectives.h"
#include "results/result.h"

namespace gradmark {

// Passes every call on, and notes what a step sends and how long it waits. A model may be compiled for it before it
// is connected.
class MeteredCollectives final : public Collectives {
 public:
  MeteredCollectives(int ranks, DType wire) : ranks_(ranks), wire_(wire) {}

  void connect(std::unique_ptr<Collectives> inner) { inner_ = std::move(inner); }
  DType wire() const { return wire_; }

  int ranks() const override { return ranks_; }
  std::string transport() override { return inner_->transport(); }
  void broadcast(const CommBuffer& buffer) override { inner_->broadcast(buffer); }
  double time_all_reduce(size_t bytes, int count) override { return inner_->time_all_reduce(bytes, count); }
  CollectiveTrial try_collective(const CollectiveTest& test) override { return inner_->try_collective(test); }
  bool can_be_captured() const override { return inner_->can_be_captured(); }
  void synchronize() override { inner_->synchronize(); }
  // What is on the device counts as a bucket. Unless a step says where it ends, the first wait for one does.
  Work all_reduce_async(const CommBuffer& buffer, ReduceOp op) override;
  Work all_gather_async(const CommBuffer& buffer) override;
  Work reduce_scatter_async(const CommBuffer& buffer) override;
  void begin_step() override;
  void end_step() override;

  // The seconds spent waiting since this was last called.
  double take_wait() { return std::exchange(wait_, 0); }
  // Buckets are timed on the host, which runs ahead of a GPU. From now on it waits for the device at each.
  void keep_host_in_step() { in_step_ = true; }
  // Those of the last step.
  const std::vector<BucketTiming>& buckets() const { return buckets_; }

 private:
  Work metered(const CommBuffer& buffer, Collective operation, const std::function<Work()>& start);
  // A clock that stands still during waits.
  double computing_time();

  int ranks_;
  DType wire_;
  std::unique_ptr<Collectives> inner_;
  bool in_step_ = false;
  bool is_told_of_steps_ = false;
  double wait_ = 0;
  double all_waits_ = 0;
  // Until the step ends, their times are readings of computing_time().
  std::vector<BucketTiming> started_;
  std::vector<BucketTiming> buckets_;
};

}  // namespace gradmark
