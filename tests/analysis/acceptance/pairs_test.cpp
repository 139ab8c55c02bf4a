#include "analysis/acceptance/pairs.h"

#include <fmt/format.h>

#include "support/scratch.h"

namespace gradmark {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

// `rate` is in GB/s, and gets the lower rank first.
PairFindings pairs_of(int hosts, int on_host, const std::function<double(int a, int b)>& rate,
                      std::optional<Floor> floor = {}) {
  PairMatrix matrix{.floor = std::move(floor)};
  for (int b = 0; b < hosts * on_host; ++b) {
    matrix.ends.push_back(
        {fmt::format("n{}", b / on_host), on_host == 1 ? "cpu" : fmt::format("cuda:{}", b % on_host)});
    for (int a = 0; a < b; ++a) matrix.bytes_per_second.push_back(1e9 * rate(a, b));
  }
  return examine_pairs(matrix, {});
}

TEST(Pairs, NameASlowNodeAndASlowLinkApart) {
  for (const int hosts : {6, 7, 1024}) {
    const auto rate = [](int a, int b) { return a == 4 || b == 4 || (a == 1 && b == 2) ? 4 : 40 + a % 3; };
    EXPECT_THAT(pairs_of(hosts, 1, rate).faults,
                ElementsAre(StartsWith("node n4 is slow with every peer, at best 4.00 GB/s"),
                            StartsWith("the link between n1 and n2 is slow")));
  }
  EXPECT_THAT(pairs_of(3, 1, [](int /*a*/, int b) { return b == 2 ? 4 : 40; }).faults,
              ElementsAre(StartsWith("node n2 ")));
}

TEST(Pairs, HoldLinksWithinAndBetweenNodesApart) {
  const auto healthy = [](int a, int b) { return a / 4 == b / 4 ? 300 : 40; };
  EXPECT_THAT(pairs_of(3, 4, healthy).faults, IsEmpty());
  const auto one_bad_nic = [&](int a, int b) { return (a == 5 || b == 5) && a / 4 != b / 4 ? 5 : healthy(a, b); };
  const auto one_bad_node = [&](int a, int b) { return a / 4 < 2 && b / 4 == 2 ? 5 : healthy(a, b); };
  EXPECT_THAT(pairs_of(3, 4, one_bad_node).faults, ElementsAre(StartsWith("node n2 is slow with every peer")));
  EXPECT_THAT(pairs_of(3, 4, one_bad_nic).faults, ElementsAre(StartsWith("cuda:1 on n1 is slow with every peer")));
}

TEST(Pairs, TakeBridgesAndMeshesForDesign) {
  EXPECT_THAT(pairs_of(1, 4, [](int a, int b) { return a / 2 == b / 2 ? 250 : 20; }).faults, IsEmpty());
  const PairFindings mesh = pairs_of(1, 8, [](int a, int b) { return a / 4 == b / 4 || b == a + 4 ? 24 : 6; });
  EXPECT_THAT(mesh.faults, IsEmpty());
  EXPECT_THAT(mesh.remarks, ElementsAre(HasSubstr("topology")));
}

TEST(Pairs, BlameNobodyAmongTwoNodesOrWhereAllAreSlow) {
  const auto slow = [](int /*a*/, int /*b*/) { return 4; };
  const PairFindings two = pairs_of(2, 1, slow, Floor{20e9});
  EXPECT_FALSE(two.were_compared);
  EXPECT_THAT(two.faults, ElementsAre(HasSubstr("is below the floor")));
  EXPECT_THAT(two.remarks, ElementsAre(StartsWith("two nodes are too few to tell")));
  EXPECT_THAT(pairs_of(6, 1, slow).faults, IsEmpty());
  EXPECT_THAT(pairs_of(6, 1, slow, Floor{20e9}).faults, ElementsAre(StartsWith("every pair between nodes is below")));
}

}  // namespace
}  // namespace gradmark
