#include "run/placement.h"

#include "support/scratch.h"
#include "worker/batch_size.h"

namespace gradmark {
namespace {

TEST(Placement, GivesARankTheSameCoresInEveryCaseOfASweep) {
  const std::vector<NodeFacts> nodes{{.host = "a", .affinity = "0-7", .slots = 4},
                                     {.host = "b", .affinity = "0-7", .slots = 4}};
  EXPECT_EQ(place_ranks(nodes, 1, 8)[0].cores.count, 4);
  EXPECT_EQ(place_ranks(nodes, 1, 1)[0].cores.count, 1);
  const Placement sixth = place_ranks(nodes, 6, 8)[5];
  EXPECT_EQ(std::tuple(sixth.node, sixth.gpus.index, sixth.host.count, sixth.cores.count), std::tuple(1, 1, 2, 4));
  EXPECT_THAT(error_of<Unsupported>([&] { place_ranks(nodes, 9, 9); }), HasSubstr("launched with 8"));
}

TEST(Placement, LeavesAloneWhatALauncherHasDivided) {
  const Placement second = place_ranks({{"a", "0-3", "0"}, {"a", "4-7", "1"}}, 2, 2)[1];
  EXPECT_EQ(std::tuple(second.cores.count, second.gpus.count, second.host.count), std::tuple(1, 1, 2));
}

TEST(BatchSize, FollowsItsRule) {
  BatchLimits limits{
      .usual = 256, .cpu_threads = 2, .free = 1000, .needed = [](int batch) { return 100 + 10.0 * batch; }};
  EXPECT_EQ(choose_batch({}, limits), 16);
  EXPECT_EQ(choose_batch({.batch_rule = BatchRule::kMax}, limits), 80);
  EXPECT_THAT(error_of<DoesNotFit>([&] { choose_batch({.batch = 91, .batch_rule = BatchRule::kGiven}, limits); }),
              AllOf(HasSubstr("1.01 kB"), HasSubstr("1.00 kB is free"), HasSubstr("--batch 80 would fit")));
  limits.cpu_threads = 128;
  EXPECT_EQ(choose_batch({}, limits), 64);
}

}  // namespace
}  // namespace gradmark
