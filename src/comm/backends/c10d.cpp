#include "comm/backends/c10d.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include <cmath>

#include "base/clock.h"
#include "comm/backends/pattern_tensors.h"
#include "comm/collective_failure.h"
#include "device/aten.h"

namespace gradmark {
namespace {

class SupervisorStore final : public c10d::Store {
 public:
  SupervisorStore(GroupSetup setup, std::string prefix) : setup_(std::move(setup)), prefix_(std::move(prefix)) {}

  c10::intrusive_ptr<Store> clone() override { return c10::make_intrusive<SupervisorStore>(setup_, prefix_); }

  void set(const std::string& key, const std::vector<uint8_t>& value) override {
    setup_.set(prefix_ + key, {value.begin(), value.end()});
  }

  std::vector<uint8_t> get(const std::string& key) override {
    const std::string value = setup_.get(prefix_ + key);
    return {value.begin(), value.end()};
  }

  // With no time limit of its own: the supervisor ends the case if a rank is lost.
  void wait(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) get(key);
  }
  void wait(const std::vector<std::string>& keys, const std::chrono::milliseconds& /*timeout*/) override { wait(keys); }

  // NCCL's watchdog asks whether another rank has reported a fault. Here the supervisor does that job.
  bool check(const std::vector<std::string>& /*keys*/) override { return false; }

  int64_t add(const std::string& /*key*/, int64_t /*value*/) override { lacks("add"); }
  bool deleteKey(const std::string& /*key*/) override { lacks("deleteKey"); }
  int64_t getNumKeys() override { lacks("getNumKeys"); }

 private:
  [[noreturn]] static void lacks(const std::string& operation) {
    throw Error("this LibTorch's collectives need Store::" + operation + ", which gradmark's store lacks");
  }

  GroupSetup setup_;
  std::string prefix_;
};

c10::intrusive_ptr<c10d::Backend> make_gloo(const GroupSetup& setup) {
  using Gloo = c10d::ProcessGroupGloo;
  const auto options = Gloo::Options::create(std::chrono::milliseconds(std::llround(1000 * setup.timeout_seconds)));
  options->devices.push_back(setup.interface ? Gloo::createDeviceForInterface(*setup.interface)
                                             : Gloo::createDeviceForHostname(setup.address));
  return c10::make_intrusive<Gloo>(c10d_store(setup, "gloo/"), setup.rank, setup.ranks, options);
}

class C10dCollectives final : public Collectives {
 public:
  C10dCollectives(const GroupSetup& setup, GradientLibrary library)
      : library_(std::move(library)), device_(to_aten(setup.device)), wire_(to_aten(setup.wire)) {
    guarded([&] { host_ = make_gloo(setup); });
    if (!library_.backend) library_.backend = host_;
  }

  int ranks() const override { return host_->getSize(); }
  std::string transport() override { return library_.transport(); }

  void broadcast(const CommBuffer& buffer) override {
    const at::Tensor target = wrap(buffer);
    std::vector tensors{within_reach(target)};
    guarded([&] { backend_for(buffer).broadcast(tensors)->wait(); });
    if (!tensors[0].is_same(target)) target.copy_(tensors[0]);
  }

  Work all_reduce_async(const CommBuffer& buffer, ReduceOp op) override {
    const at::Tensor target = wrap(buffer);
    std::vector sent{within_reach(buffer.on_host || buffer.type != DType::kFp32 ? target : target.to(wire_))};
    c10d::AllreduceOptions options;
    options.reduceOp = op == ReduceOp::kSum ? c10d::ReduceOp::SUM : c10d::ReduceOp::MIN;
    c10::intrusive_ptr<c10d::Work> work;
    guarded([&] { work = backend_for(buffer).allreduce(sent, options); });
    return {[this, work, target, reduced = sent[0]] {
      guarded([&] { work->wait(); });
      if (!reduced.is_same(target)) target.copy_(reduced);
    }};
  }

  Work all_gather_async(const CommBuffer& buffer) override {
    at::Tensor whole = wrap(buffer);
    at::Tensor own = part(whole, host_->getRank());
    Works works;
    if (library_.backend != host_) {
      guarded([&] { works = {library_.backend->_allgather_base(whole, own)}; });
      return {[this, works] { finish(works); }};
    }
    const at::Tensor sent = own.to(at::kCPU);
    const at::Tensor received = whole.is_cpu() ? whole : at::empty(whole.sizes(), sent.options());
    works = swap_with_all([&](int /*peer*/) -> const at::Tensor& { return sent; },
                          [&](int peer) { return part(received, peer); });
    return {[this, works, whole, sent, received] {
      finish(works);
      if (whole.is_cpu()) return;
      part(received, host_->getRank()).copy_(sent);
      whole.copy_(received);
    }};
  }

  Work reduce_scatter_async(const CommBuffer& buffer) override {
    const at::Tensor whole = wrap(buffer);
    const at::Tensor own = part(whole, host_->getRank());
    at::Tensor sent = whole.to(wire_);
    Works works;
    if (library_.backend != host_) {
      at::Tensor sum = part(sent, host_->getRank());
      guarded([&] { works = {library_.backend->_reduce_scatter_base(sum, sent)}; });
      return {[this, works, own, sum] {
        finish(works);
        if (sum.scalar_type() != own.scalar_type()) own.copy_(sum);
      }};
    }
    sent = sent.to(at::kCPU);
    std::vector<at::Tensor> terms;
    works = swap_with_all([&](int peer) { return part(sent, peer); },
                          [&](int /*peer*/) { return terms.emplace_back(at::empty(own.sizes(), sent.options())); });
    return {[this, works, own, terms] {
      finish(works);
      for (const at::Tensor& term : terms) own.add_(term.to(device_));
    }};
  }

  double time_all_reduce(size_t bytes, int count) override {
    const auto elements = static_cast<int64_t>(bytes / at::elementSize(wire_));
    std::vector tensors{within_reach(at::zeros({elements}, at::TensorOptions(wire_).device(device_)))};
    const auto run = [&](int times) {
      c10::intrusive_ptr<c10d::Work> last;
      for (int i = 0; i < times; ++i) {
        // NCCL runs them in order on its stream. Gloo would run them side by side, on the same memory.
        if (last && library_.backend == host_) last->wait();
        last = library_.backend->allreduce(tensors);
      }
      if (last) last->wait();
      synchronize();
    };
    guarded([&] { run(1); });
    const double start = now();
    guarded([&] { run(count); });
    return (now() - start) / count;
  }

  CollectiveTrial try_collective(const CollectiveTest& test) override {
    const TestPattern pattern(test, host_->getRank(), ranks());
    const bool is_gloo = library_.backend == host_;
    at::Tensor sent = at::zeros({pattern.part() * pattern.sent_parts()}, at::TensorOptions(at::kFloat).device(device_));
    if (test.checks) fill_with_pattern(sent, pattern);
    // Gloo sends and receives only from host memory.
    if (is_gloo) sent = pattern.is_in_place() ? within_reach(sent) : sent.to(at::kCPU);
    at::Tensor received =
        pattern.is_in_place() ? sent : at::zeros({pattern.part() * pattern.received_parts()}, sent.options());
    const auto run = [&](int times) {
      for (int i = 0; i < times; ++i) {
        if (is_gloo && !pattern.is_in_place()) {
          exchange_by_sends(test.operation, pattern, sent, received);
        } else {
          // NCCL's wait only orders the streams, so these run back to back.
          guarded([&] { start_in_library(test.operation, pattern, sent, received)->wait(); });
        }
      }
      guarded([&] { synchronize(); });
    };
    run(1);
    CollectiveTrial trial{.wrong_values = test.checks ? count_wrong_values(received, pattern) : 0};
    // Ranks take different times to compare, and a broadcast's root waits for nobody.
    barrier();
    const double start = now();
    run(test.count);
    trial.seconds = (now() - start) / test.count;
    return trial;
  }

  bool can_be_captured() const override { return library_.backend != host_; }

  void synchronize() override {
    if (!device_.is_cpu()) c10::impl::VirtualGuardImpl(device_.type()).getStream(device_).synchronize();
  }

 private:
  using Works = std::vector<c10::intrusive_ptr<c10d::Work>>;

  // Of devices' memory, Gloo's own collectives know only CUDA's.
  static at::Tensor within_reach(const at::Tensor& tensor) { return tensor.is_cuda() ? tensor : tensor.to(at::kCPU); }

  at::Tensor part(const at::Tensor& whole, int rank) const { return whole.view({ranks(), -1}).select(0, rank); }

  // Gloo's own reduce-scatter is an all-reduce, with twice the bytes, and its all-gather makes a second copy of the
  // result. So each rank sends every other what that one needs.
  Works swap_with_all(const std::function<at::Tensor(int peer)>& to, const std::function<at::Tensor(int peer)>& from) {
    const int tag = next_tag();
    Works works;
    guarded([&] {
      for (int distance = 1; distance < ranks(); ++distance) {
        const int source = (host_->getRank() + ranks() - distance) % ranks();
        const int target = (host_->getRank() + distance) % ranks();
        std::vector received{from(source)};
        std::vector sent{to(target)};
        works.push_back(host_->recv(received, source, tag));
        works.push_back(host_->send(sent, target, tag));
      }
    });
    return works;
  }

  c10::intrusive_ptr<c10d::Work> start_in_library(Collective operation, const TestPattern& pattern, at::Tensor& sent,
                                                  at::Tensor& received) const {
    c10d::Backend& backend = *library_.backend;
    std::vector tensors{sent};
    std::vector<int64_t> from;
    std::vector<int64_t> to;
    switch (operation) {
      case Collective::kAllReduce: return backend.allreduce(tensors);
      case Collective::kBroadcast: return backend.broadcast(tensors);
      case Collective::kAllGather: return backend._allgather_base(received, sent);
      case Collective::kReduceScatter: return backend._reduce_scatter_base(received, sent);
      case Collective::kAllToAll: break;
      // As an all-to-all with one part that is not empty, which is one group of a send and a receive.
      case Collective::kSendReceive:
        from.resize(ranks());
        to.resize(ranks());
        from[pattern.source()] = to[pattern.target()] = pattern.part();
    }
    return backend.alltoall_base(received, sent, from, to);
  }

  void exchange_by_sends(Collective operation, const TestPattern& pattern, const at::Tensor& sent,
                         const at::Tensor& received) {
    const int own = host_->getRank();
    if (operation == Collective::kSendReceive) {
      const int tag = next_tag();
      if (pattern.source() == own) return static_cast<void>(received.copy_(sent));
      std::vector in{received};
      std::vector out{sent};
      Works works;
      guarded([&] { works = {host_->recv(in, pattern.source(), tag), host_->send(out, pattern.target(), tag)}; });
      return finish(works);
    }
    const auto part_for = [&](int peer) { return pattern.sent_parts() > 1 ? part(sent, peer) : sent; };
    const bool adds = operation == Collective::kReduceScatter;
    const at::Tensor terms = adds ? at::empty(sent.sizes(), sent.options()) : received;
    const Works works = swap_with_all(part_for, [&](int peer) { return part(terms, peer); });
    (adds ? received : part(received, own)).copy_(part_for(own));
    finish(works);
    for (int peer = 0; adds && peer < ranks(); ++peer) {
      if (peer != own) received.add_(part(terms, peer));
    }
  }

  int next_tag() { return tag_ = (tag_ + 1) % (1 << 30); }

  void finish(const Works& works) const {
    guarded([&] {
      for (const auto& work : works) work->wait();
    });
  }

  // NCCL connects inside its first call, so starting a collective can fail as well as waiting for one.
  template <class Call>
  void guarded(const Call& call) const {
    try {
      call();
    } catch (const c10::OutOfMemoryError&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      throw_collective_failure(error.what(), library_.last_warnings());
    }
  }

  c10d::Backend& backend_for(const CommBuffer& buffer) const { return buffer.on_host ? *host_ : *library_.backend; }

  at::Tensor wrap(const CommBuffer& buffer) const {
    const auto options =
        at::TensorOptions(to_aten(buffer.type)).device(buffer.on_host ? at::Device(at::kCPU) : device_);
    return at::from_blob(buffer.data, {static_cast<int64_t>(buffer.count)}, [owner = buffer.owner](void*) {}, options);
  }

  c10::intrusive_ptr<c10d::Backend> host_;
  GradientLibrary library_;
  at::Device device_;
  at::ScalarType wire_;
  int tag_ = 0;
};

}  // namespace

c10::intrusive_ptr<c10d::Store> c10d_store(const GroupSetup& setup, const std::string& prefix) {
  return c10::make_intrusive<SupervisorStore>(setup, prefix);
}

std::unique_ptr<Collectives> c10d_collectives(const GroupSetup& setup, GradientLibrary library) {
  return std::make_unique<C10dCollectives>(setup, std::move(library));
}

std::unique_ptr<Collectives> gloo_collectives(const GroupSetup& setup) {
  return c10d_collectives(
      setup, {.transport = [where = setup.interface.value_or(setup.address)] { return "gloo over TCP on " + where; }});
}

}  // namespace gradmark
