#include "comm/test_pattern.h"

#include <gtest/gtest.h>

namespace gradmark {
namespace {

TEST(RoundRobin, MeetsEveryPairOnceInOneRoundFewerThanRanks) {
  for (const int ranks : {2, 3, 6, 7, 8, 1023, 1024}) {
    EXPECT_EQ(rounds_for_pairs(ranks), ranks - 1 + ranks % 2);
    std::vector<int> meetings(static_cast<size_t>(ranks) * ranks);
    bool is_mutual = true;
    for (int round = 0; round < rounds_for_pairs(ranks); ++round) {
      for (int rank = 0; rank < ranks; ++rank) {
        const int peer = peer_in_round(rank, ranks, round);
        is_mutual = is_mutual && peer_in_round(peer, ranks, round) == rank;
        meetings.at(rank * ranks + peer) += peer == rank ? 0 : 1;
      }
    }
    EXPECT_TRUE(is_mutual) << ranks;
    EXPECT_EQ(std::ranges::count(meetings, 1), ranks * (ranks - 1)) << ranks;
  }
}

TEST(BusFactor, IsThatOfNcclTests) {
  EXPECT_DOUBLE_EQ(bus_factor(Collective::kAllReduce, 8), 1.75);
  for (const Collective divided : {Collective::kAllGather, Collective::kReduceScatter, Collective::kAllToAll})
    EXPECT_DOUBLE_EQ(bus_factor(divided, 8), 0.875);
  for (const Collective whole : {Collective::kBroadcast, Collective::kSendReceive}) EXPECT_EQ(bus_factor(whole, 8), 1);
}

TEST(TestPattern, CountsAFlippedValueAndDataThatIsShiftedOrFromAnotherRank) {
  const CollectiveTest test{.operation = Collective::kSendReceive, .bytes = 4 * size_t{4096}};
  const TestPattern receiver(test, 1, 3);
  std::vector<float> values(4096);
  TestPattern(test, 0, 3).fill(values);
  EXPECT_EQ(receiver.count_wrong(values), 0);
  values[4000] += 1;
  EXPECT_EQ(receiver.count_wrong(values), 1);
  std::ranges::rotate(values, values.begin() + 1024);
  EXPECT_GT(receiver.count_wrong(values), 4000);
  TestPattern(test, 2, 3).fill(values);
  EXPECT_GT(receiver.count_wrong(values), 4000);
}

}  // namespace
}  // namespace gradmark
