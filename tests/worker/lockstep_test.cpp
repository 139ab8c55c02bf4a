#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "support/scratch.h"
#include "worker/exchange/collective_timing.h"
#include "worker/steps/lockstep.h"

namespace gradmark {
namespace {

constexpr int kThreadRanks = 3;

// The ranks' calls so far, in order. A rank that waits for a call which another never makes gets an error.
struct Meeting {
  struct Call {
    std::vector<double> least;
    int arrived = 0;
  };

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Call> calls;
};

// A rank on a thread, with a link of a given latency and bandwidth.
class ThreadRank final : public Collectives {
 public:
  explicit ThreadRank(Meeting& meeting) : meeting_(&meeting) {}

  int ranks() const override { return kThreadRanks; }
  std::string transport() override { return "threads"; }
  void broadcast(const CommBuffer& /*buffer*/) override {}
  // The gradients' all-reduce, which no vote may be mistaken for.
  void exchange_gradients() { join({0}).get(); }

  Work all_reduce_async(const CommBuffer& buffer, ReduceOp op) override {
    const std::span values(static_cast<double*>(buffer.data), buffer.count);
    if (op == ReduceOp::kSum) return {[values] { values[0] *= kThreadRanks; }};
    ++votes;
    return {[this, values, cast_at = steps, outcome = join({values.begin(), values.end()}).share()] {
      if (cast_at == steps) ++blocking_votes;
      std::ranges::copy(outcome.get(), values.begin());
    }};
  }

  double time_all_reduce(size_t bytes, int /*count*/) override {
    return latency + static_cast<double>(bytes) / bandwidth;
  }

  CollectiveTrial try_collective(const CollectiveTest& test) override {
    longest_train = std::max(longest_train, test.count);
    return {time_all_reduce(test.bytes, test.count)};
  }

  int steps = 0;
  int votes = 0;
  int blocking_votes = 0;
  double latency = 0;
  double bandwidth = 1;
  int longest_train = 0;

 private:
  std::future<std::vector<double>> join(const std::vector<double>& values) {
    const std::scoped_lock lock(meeting_->mutex);
    if (made_ == meeting_->calls.size()) meeting_->calls.push_back({values});
    Meeting::Call& call = meeting_->calls[made_++];
    if (call.least.size() != values.size()) throw Error("the ranks made different calls");
    for (size_t i = 0; i < values.size(); ++i) call.least[i] = std::min(call.least[i], values[i]);
    ++call.arrived;
    meeting_->changed.notify_all();
    return std::async(std::launch::deferred, [this, &call] {
      std::unique_lock waiting(meeting_->mutex);
      if (!meeting_->changed.wait_for(waiting, std::chrono::seconds(20), [&] { return call.arrived == kThreadRanks; }))
        throw Error("deadlock");
      return call.least;
    });
  }

  Meeting* meeting_;
  size_t made_ = 0;
};

struct Script {
  std::function<std::optional<StopReason>(int rank, int step)> wish;
  // Of the last rank.
  int fault_at = 1'000'000;
  bool by_epochs = false;
  double step_seconds = 0.01;
};

struct Ending {
  std::optional<StopReason> reason;
  int steps = 0;
  int votes = 0;
  int blocking_votes = 0;
  double exposed = 0;
};

Ending play_rank(Meeting& meeting, int rank, const Script& script) {
  ThreadRank peers(meeting);
  Lockstep lockstep(peers, rank, script.by_epochs);
  const auto has_fault = [&] { return rank == kThreadRanks - 1 && peers.steps >= script.fault_at; };
  Ending ending;
  for (; !(ending.reason = lockstep.is_over(script.wish(rank, peers.steps), has_fault())); ++peers.steps) {
    peers.exchange_gradients();
    // The ranks take turns at being the slowest, which waits 1 s.
    lockstep.end_step(script.step_seconds, 1 + (rank + peers.steps) % kThreadRanks);
  }
  ending = {ending.reason, peers.steps, peers.votes, peers.blocking_votes};
  if (lockstep.agree(std::nullopt, has_fault()) == StopReason::kFault) ending.reason = StopReason::kFault;
  ending.exposed = lockstep.exposed_wait();
  return ending;
}

// Rank 0's ending, which must be that of all.
Ending play(const Script& script) {
  Meeting meeting;
  std::vector<std::future<Ending>> ranks;
  ranks.reserve(kThreadRanks);
  for (int rank = 0; rank < kThreadRanks; ++rank)
    ranks.push_back(std::async(std::launch::async, [&, rank] { return play_rank(meeting, rank, script); }));
  const Ending first = ranks[0].get();
  for (int rank = 1; rank < kThreadRanks; ++rank) {
    const Ending other = ranks[rank].get();
    EXPECT_EQ(std::tuple(other.reason, other.steps), std::tuple(first.reason, first.steps));
  }
  EXPECT_EQ(first.exposed, first.steps);
  return first;
}

auto wish_at(int last, StopReason reason) {
  return [=](int /*rank*/, int step) { return step == last ? std::optional(reason) : std::nullopt; };
}

TEST(Lockstep, TakesExactlyTheStepsAskedForAndNeverWaitsForAVote) {
  for (const int steps : {0, 1, 2, 7, 500}) {
    const Ending ending = play({wish_at(steps, StopReason::kSteps)});
    EXPECT_EQ(std::tuple(ending.reason, ending.steps, ending.blocking_votes), std::tuple(StopReason::kSteps, steps, 0));
    EXPECT_LE(ending.votes, 3 + steps / 9);
  }
}

TEST(Lockstep, EndsSoonAfterAWishThatRankZeroMadeOnlyOnce) {
  const auto wish = [](int rank, int step) { return wish_at(rank == 0 ? 55 : 3, StopReason::kSteady)(rank, step); };
  const Ending quick = play({wish});
  EXPECT_EQ(std::tuple(quick.reason, quick.blocking_votes), std::tuple(StopReason::kSteady, 0));
  EXPECT_THAT(quick.steps, AllOf(testing::Gt(55), testing::Le(75)));
  EXPECT_EQ(play({.wish = wish, .step_seconds = 2}).steps, 56);
}

TEST(Lockstep, OneRanksFaultEndsThemAll) {
  for (int fault_at = 0; fault_at <= 60; ++fault_at) {
    const Ending ending = play({wish_at(60, StopReason::kSteps), fault_at});
    EXPECT_EQ(ending.reason, StopReason::kFault);
    EXPECT_LE(ending.steps, fault_at + 20);
  }
}

TEST(Lockstep, EndsWithTheLastRanksDataAndNotAStepLater) {
  const auto data = [](int rank, int step) {
    return step >= std::array{9, 4, 7}.at(rank) ? std::optional(StopReason::kEpochs) : std::nullopt;
  };
  const Ending ending = play({.wish = data, .by_epochs = true});
  EXPECT_EQ(std::tuple(ending.reason, ending.steps, ending.blocking_votes), std::tuple(StopReason::kEpochs, 9, 1));
  for (int fault_at = 0; fault_at <= 9; ++fault_at)
    EXPECT_EQ(play({data, fault_at, true}).reason, StopReason::kFault) << fault_at;
}

TEST(CollectiveTiming, GoesOnUntilTheBandwidthLevelsOff) {
  Meeting meeting;
  ThreadRank link(meeting);
  const auto largest = [&](double latency, double bandwidth, size_t most_bytes) {
    link.latency = latency;
    link.bandwidth = bandwidth;
    return sweep_collective(link, {.factor = 4, .most_bytes = most_bytes}, [](size_t) {}).timings.back();
  };
  constexpr int64_t kGiB = 1 << 30;
  // 128 MiB gives 57% of this link's bandwidth, 2 GiB 96% and 8 GiB 99%.
  const CollectiveTiming fast = largest(1e-3, 100e9, 64 * kGiB);
  EXPECT_EQ(std::tuple(fast.bytes, link.longest_train), std::tuple(8 * kGiB, 20));
  EXPECT_NEAR(fast.bus_bytes_per_second, 4.0 / 3 * 98.85e9, 0.1e9);
  EXPECT_EQ(largest(1e-3, 100e9, kGiB).bytes, kGiB / 2);
  EXPECT_EQ(largest(1e-5, 1e9, 64 * kGiB).bytes, kGiB / 8);
  EXPECT_EQ(largest(1e-5, 1e6, 64 * kGiB).bytes, 2 << 20);
  EXPECT_EQ(time_largest(link, Collective::kBroadcast, 16 * kGiB).timings.back().bytes, 4 << 20);
  link.bandwidth = 400e9;
  EXPECT_EQ(time_largest(link, Collective::kBroadcast, 16 * kGiB).timings.back().bytes, 16 * kGiB);
}

}  // namespace
}  // namespace gradmark
