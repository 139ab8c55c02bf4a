#include "worker/exchange/metered_collectives.h"
#include "base/clock.h"

namespace gradmark {

Work MeteredCollectives::all_reduce_async(const CommBuffer& buffer, ReduceOp op) {
  return metered(buffer, Collective::kAllReduce, [&] { return inner_->all_reduce_async(buffer, op); });
}

Work MeteredCollectives::all_gather_async(const CommBuffer& buffer) {
  return metered(buffer, Collective::kAllGather, [&] { return inner_->all_gather_async(buffer); });
}

Work MeteredCollectives::reduce_scatter_async(const CommBuffer& buffer) {
  return metered(buffer, Collective::kReduceScatter, [&] { return inner_->reduce_scatter_async(buffer); });
}

Work MeteredCollectives::metered(const CommBuffer& buffer, Collective operation, const std::function<Work()>& start) {
  const bool is_bucket = !buffer.on_host;
  const size_t index = started_.size();
  if (is_bucket) {
    const DType type = operation == Collective::kAllGather ? buffer.type : wire_;
    started_.push_back({static_cast<double>(buffer.count * size_of(type)), computing_time(), 0, operation});
  }
  return {[this, is_bucket, index, work = start()] {
    if (is_bucket && index < started_.size()) {
      started_[index].awaited_seconds = computing_time();
      if (!is_told_of_steps_) end_step();
    }
    const double began = now();
    work.wait();
    if (in_step_ && is_told_of_steps_) synchronize();
    wait_ += now() - began;
    all_waits_ += now() - began;
  }};
}

double MeteredCollectives::computing_time() {
  if (in_step_) synchronize();
  return now() - all_waits_;
}

void MeteredCollectives::begin_step() {
  is_told_of_steps_ = true;
  started_.clear();
}

void MeteredCollectives::end_step() {
  const double end = computing_time();
  for (BucketTiming& bucket : started_) {
    bucket.lead_seconds = end - bucket.lead_seconds;
    bucket.awaited_seconds = is_told_of_steps_ ? end - bucket.awaited_seconds : 0;
  }
  std::swap(buckets_, started_);
  started_.clear();
}

}  // namespace gradmark
