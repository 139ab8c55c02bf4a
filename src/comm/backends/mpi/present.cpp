#include <hwy/base.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "comm/backends/backends.h"
#include "comm/backends/mpi/finalize.h"
#include "comm/test_pattern.h"

namespace gradmark {
namespace {

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw PeerError(std::string("a collective failed: ") + text.data());
}

MPI_Datatype mpi_type(DType type) {
  if (type != DType::kFp32 && type != DType::kFp64)
    throw Unsupported("MPI has no " + name_of(type), "use --collectives gloo");
  return type == DType::kFp32 ? MPI_FLOAT : MPI_DOUBLE;
}

void start_mpi() {
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  if (provided < MPI_THREAD_SERIALIZED)
    throw Unsupported("this MPI cannot be called from threads", "use --collectives gloo");
}

// Open MPI 5 can crash in MPI_Init when a faster process's first message arrives, so none is sent until all are
// through.
void start_mpi_together(const GroupSetup& setup) {
  start_mpi();
  int own = 0;
  int count = 0;
  check(MPI_Comm_rank(MPI_COMM_WORLD, &own));
  check(MPI_Comm_size(MPI_COMM_WORLD, &count));
  const auto key = [](int process) { return "mpi-ready-" + std::to_string(process); };
  for (int other = 1; own == 0 && other < count; ++other) setup.get(key(other));
  setup.set(key(own), "");
  setup.get(key(0));
}

// MPI has no 16-bit floats of its own.
template <class Half>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature.
void add_halves(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  auto* sums = static_cast<Half*>(inout);
  std::transform(sums, sums + *count, static_cast<const Half*>(in), sums, [](Half a, Half b) {
    return hwy::ConvertScalarTo<Half>(hwy::ConvertScalarTo<float>(a) + hwy::ConvertScalarTo<float>(b));
  });
}

// Open MPI moves data only inside its calls, so each sum runs on a thread, behind the one before it.
class MpiCollectives final : public Collectives {
 public:
  explicit MpiCollectives(const GroupSetup& setup) : rank_(setup.rank), ranks_(setup.ranks), wire_(setup.wire) {
    start_mpi_together(setup);
    check(MPI_Comm_split(MPI_COMM_WORLD, 0, setup.rank, &group_));
    check(MPI_Op_create(wire_ == DType::kBf16 ? add_halves<hwy::bfloat16_t> : add_halves<hwy::float16_t>, 1,
                        &add_halves_));
  }
  MpiCollectives(const MpiCollectives&) = delete;
  MpiCollectives& operator=(const MpiCollectives&) = delete;

  ~MpiCollectives() override {
    // After a fault the others may never get here, and finalising would wait for them.
    if (std::uncaught_exceptions() == 0) finalize_mpi();
  }

  int ranks() const override { return ranks_; }

  std::string transport() override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string version = text.data();
    return "mpi (" + version.substr(0, version.find_first_of(",\n")) + ")";
  }

  void broadcast(const CommBuffer& buffer) override {
    finish_queue();
    check(MPI_Bcast(buffer.data, static_cast<int>(buffer.count), mpi_type(buffer.type), 0, group_));
  }

  Work all_reduce_async(const CommBuffer& buffer, ReduceOp op) override {
    enqueue([this, buffer, op] {
      if (!buffer.on_host && buffer.type == DType::kFp32 && op == ReduceOp::kSum)
        return sum({static_cast<float*>(buffer.data), buffer.count});
      check(MPI_Allreduce(MPI_IN_PLACE, buffer.data, static_cast<int>(buffer.count), mpi_type(buffer.type),
                          op == ReduceOp::kSum ? MPI_SUM : MPI_MIN, group_));
    });
    return {[done = last_] { done.get(); }};
  }

  double time_all_reduce(size_t bytes, int count) override {
    std::vector<float> values(bytes / size_of(wire_));
    finish_queue();
    sum(values);
    const double start = now();
    for (int i = 0; i < count; ++i) sum(values);
    return (now() - start) / count;
  }

  CollectiveTrial try_collective(const CollectiveTest& test) override {
    const TestPattern pattern(test, rank_, ranks_);
    std::vector<float> sent(pattern.part() * pattern.sent_parts());
    std::vector<float> received(pattern.is_in_place() ? 0 : pattern.part() * pattern.received_parts());
    if (test.checks) pattern.fill(sent);
    finish_queue();
    check(call(test.operation, pattern, sent.data(), received.data()));
    CollectiveTrial trial{.wrong_values =
                              test.checks ? pattern.count_wrong(pattern.is_in_place() ? sent : received) : 0};
    check(MPI_Barrier(group_));
    const double start = now();
    for (int i = 0; i < test.count; ++i) check(call(test.operation, pattern, sent.data(), received.data()));
    trial.seconds = (now() - start) / test.count;
    return trial;
  }

 private:
  int call(Collective operation, const TestPattern& pattern, float* sent, float* received) const {
    const auto count = static_cast<int>(pattern.part());
    switch (operation) {
      case Collective::kAllReduce: return MPI_Allreduce(MPI_IN_PLACE, sent, count, MPI_FLOAT, MPI_SUM, group_);
      case Collective::kBroadcast: return MPI_Bcast(sent, count, MPI_FLOAT, 0, group_);
      case Collective::kAllGather: return MPI_Allgather(sent, count, MPI_FLOAT, received, count, MPI_FLOAT, group_);
      case Collective::kReduceScatter:
        return MPI_Reduce_scatter_block(sent, received, count, MPI_FLOAT, MPI_SUM, group_);
      case Collective::kAllToAll: return MPI_Alltoall(sent, count, MPI_FLOAT, received, count, MPI_FLOAT, group_);
      case Collective::kSendReceive: break;
    }
    return MPI_Sendrecv(sent, count, MPI_FLOAT, pattern.target(), 0, received, count, MPI_FLOAT, pattern.source(), 0,
                        group_, MPI_STATUS_IGNORE);
  }

  void enqueue(std::function<void()> call) {
    last_ = std::async(std::launch::async, [own = std::move(call), before = std::move(last_)]() mutable {
      if (before.valid()) std::exchange(before, {}).get();
      own();
    });
  }

  void finish_queue() {
    if (last_.valid()) std::exchange(last_, {}).get();
  }

  void sum(std::span<float> values) {
    if (wire_ == DType::kBf16) return sum_as<hwy::bfloat16_t>(values);
    if (wire_ == DType::kFp16) return sum_as<hwy::float16_t>(values);
    check(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM, group_));
  }

  template <class Half>
  void sum_as(std::span<float> values) {
    std::vector<Half> halves(values.size());
    std::ranges::transform(values, halves.begin(), [](float value) { return hwy::ConvertScalarTo<Half>(value); });
    check(
        MPI_Allreduce(MPI_IN_PLACE, halves.data(), static_cast<int>(halves.size()), MPI_UINT16_T, add_halves_, group_));
    std::ranges::transform(halves, values.begin(), [](Half value) { return hwy::ConvertScalarTo<float>(value); });
  }

  int rank_;
  int ranks_;
  DType wire_;
  MPI_Comm group_ = MPI_COMM_NULL;
  MPI_Op add_halves_ = MPI_OP_NULL;
  std::shared_future<void> last_;
};

}  // namespace

std::unique_ptr<Collectives> mpi_collectives(const GroupSetup& setup) {
  return std::make_unique<MpiCollectives>(setup);
}

void join_mpi_without_rank(const GroupSetup& setup) {
  start_mpi_together(setup);
  MPI_Comm none = MPI_COMM_NULL;
  check(MPI_Comm_split(MPI_COMM_WORLD, MPI_UNDEFINED, 0, &none));
  finalize_mpi();
}

std::string broadcast_through_mpi(const std::string& own) {
  std::string text = own;
  start_mpi();
  auto length = static_cast<int>(text.size());
  check(MPI_Bcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD));
  text.resize(length);
  check(MPI_Bcast(text.data(), length, MPI_CHAR, 0, MPI_COMM_WORLD));
  finalize_mpi();
  return text;
}

}  // namespace gradmark
