#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "graph/settings.h"
#include "tensor/dtype.h"

namespace gradmark {

// Another rank went away or stopped answering. The fault lies there, not here.
class PeerError : public Error {
 public:
  using Error::Error;
};

enum class ReduceOp : uint8_t { kSum, kMin };

// A dense array that a collective reads and overwrites.
struct CommBuffer {
  void* data = nullptr;
  size_t count = 0;
  DType type = DType::kFp32;
  // Otherwise it is in the memory of the workload's device, and fp32 travels as the group's wire type.
  bool on_host = false;
  // Kept until the collective has ended, even if nobody waits for that.
  std::shared_ptr<void> owner;
};

inline CommBuffer on_device(std::span<float> values) { return {values.data(), values.size()}; }

// A collective that is under way. On a GPU it is the stream that waits.
struct Work {
  std::function<void()> wait;
};

// Waits for each, and empties the list.
void wait_all(std::vector<Work>& works);

// A collective of fp32 values with nothing else going on, as nccl-tests runs one.
struct CollectiveTest {
  Collective operation = Collective::kAllReduce;
  // Of the whole buffer, which has an equal part for each rank where the operation divides it.
  size_t bytes = 0;
  // So many are timed, after one that is not.
  int count = 1;
  // Whether the untimed one sends known values, and compares what arrives.
  bool checks = false;
  // For send-receive, in place of the neighbours in a ring. A rank that names itself sits out.
  std::optional<int> peer;
};

struct CollectiveTrial {
  // For each.
  double seconds = 0;
  // On this rank.
  int64_t wrong_values = 0;
};

// What ranks do together. All must make the same calls in the same order. Any call or wait may throw PeerError.
class Collectives {
 public:
  virtual ~Collectives() = default;

  virtual int ranks() const = 0;
  // Such as "gloo over tcp, 127.0.0.1".
  virtual std::string transport() = 0;

  // From rank 0.
  virtual void broadcast(const CommBuffer& buffer) = 0;
  // Returns at once. Other calls may follow before the wait.
  virtual Work all_reduce_async(const CommBuffer& buffer, ReduceOp op = ReduceOp::kSum) = 0;
  // These two also return at once, and work in place on a buffer that has an equal part for each rank. The first fills
  // the others' parts, and the second leaves the sum in this rank's.
  virtual Work all_gather_async(const CommBuffer& /*buffer*/) { cannot_shard(); }
  virtual Work reduce_scatter_async(const CommBuffer& /*buffer*/) { cannot_shard(); }
  // Around the collectives of a step that waits for some of them before its backward pass is over.
  virtual void begin_step() {}
  virtual void end_step() {}

  // The seconds that each of `count` all-reduces of this many bytes takes, back to back and with nothing else going on.
  // An untimed one comes first, which makes the connections for that size and brings the ranks into step.
  virtual double time_all_reduce(size_t bytes, int count) = 0;
  virtual CollectiveTrial try_collective(const CollectiveTest& /*test*/) {
    throw Unsupported("these collectives cannot be probed", "use --collectives gloo or nccl");
  }

  // Whether an all-reduce on the device and its wait can be part of a CUDA graph.
  virtual bool can_be_captured() const { return false; }
  // Waits until the device has done all that was queued.
  virtual void synchronize() {}

  // The same for a few numbers.
  std::future<std::vector<double>> all_reduce_host(std::vector<double> values, ReduceOp op);
  // Returns once every rank has called it.
  void barrier();
  bool all_agree(uint64_t value);

 private:
  [[noreturn]] static void cannot_shard() {
    throw Unsupported("these collectives cannot shard a model", "use --collectives gloo or nccl");
  }
};

// An eighth of the gradients, so that most of them can travel during the backward pass; but not so little that latency
// rules, and no more than PyTorch's 25 MiB.
inline size_t bucket_bytes(size_t gradient_bytes) {
  return std::clamp(gradient_bytes / 8, size_t{1} << 20, size_t{25} << 20);
}

}  // namespace gradmark
