#include "cluster/transports/c10d.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "base/clock.h"

namespace gradmark {
namespace {

class SharedTable final : public c10d::Store {
 public:
  SharedTable(GroupSetup setup, std::string prefix) : setup_(std::move(setup)), prefix_(std::move(prefix)) {}

  c10::intrusive_ptr<Store> clone() override { return c10::make_intrusive<SharedTable>(setup_, prefix_); }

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

void await(const c10::intrusive_ptr<c10d::Work>& work) {
  try {
    work->wait();
  } catch (const std::exception& error) {
    const std::string message = error.what();
    throw PeerError("a collective failed: " + message.substr(0, message.find('\n')));
  }
}

class C10dCollectives final : public Collectives {
 public:
  C10dCollectives(const GroupSetup& setup, c10::intrusive_ptr<c10d::Backend> backend,
                  std::function<std::string()> transport)
      : host_(make_gloo(setup)),
        backend_(backend ? std::move(backend) : host_),
        transport_(std::move(transport)),
        device_(setup.device) {
    if (setup.wire != Precision::kFp32) wire_ = setup.wire == Precision::kBf16 ? at::kBFloat16 : at::kHalf;
  }

  int ranks() const override { return host_->getSize(); }
  std::string transport() override { return transport_(); }

  void broadcast(std::span<float> values) override {
    std::vector tensors{wrap(values)};
    await(backend_->broadcast(tensors));
  }

  void start_sum(std::span<float> values) override {
    const at::Tensor tensor = wrap(values);
    std::vector sent{tensor.to(wire_)};
    pending_.push_back({backend_->allreduce(sent), sent[0], tensor});
  }

  double finish_sums() override {
    const double start = now();
    for (const Pending& sum : std::exchange(pending_, {})) {
      await(sum.work);
      if (wire_ != at::kFloat) sum.target.copy_(sum.sent);
    }
    return now() - start;
  }

  void sum_on_host(std::span<double> values) override {
    std::vector tensors{at::from_blob(values.data(), {std::ssize(values)}, at::kDouble)};
    await(host_->allreduce(tensors));
  }

  double time_sum(size_t bytes) override {
    const auto count = static_cast<int64_t>(bytes / at::elementSize(wire_));
    std::vector tensors{at::zeros({count}, at::TensorOptions(wire_).device(device_))};
    drain();
    meet();
    const double start = now();
    await(backend_->allreduce(tensors));
    drain();
    return now() - start;
  }

  void drain() override {
    if (!device_.is_cpu()) c10::impl::VirtualGuardImpl(device_.type()).getStream(device_).synchronize();
  }

 private:
  struct Pending {
    c10::intrusive_ptr<c10d::Work> work;
    at::Tensor sent;
    at::Tensor target;
  };

  at::Tensor wrap(std::span<float> values) const {
    return at::from_blob(values.data(), {std::ssize(values)}, at::TensorOptions(at::kFloat).device(device_));
  }

  c10::intrusive_ptr<c10d::Backend> host_;
  c10::intrusive_ptr<c10d::Backend> backend_;
  std::function<std::string()> transport_;
  at::Device device_;
  at::ScalarType wire_ = at::kFloat;
  std::vector<Pending> pending_;
};

}  // namespace

c10::intrusive_ptr<c10d::Store> c10d_store(const GroupSetup& setup, const std::string& prefix) {
  return c10::make_intrusive<SharedTable>(setup, prefix);
}

std::unique_ptr<Collectives> c10d_collectives(const GroupSetup& setup, c10::intrusive_ptr<c10d::Backend> backend,
                                              std::function<std::string()> transport) {
  return std::make_unique<C10dCollectives>(setup, std::move(backend), std::move(transport));
}

std::unique_ptr<Collectives> gloo_collectives(const GroupSetup& setup) {
  return c10d_collectives(setup, {},
                          [where = setup.interface.value_or(setup.address)] { return "gloo over TCP on " + where; });
}

}  // namespace gradmark
