#include <fmt/format.h>
#include <gtest/gtest.h>

#include "supervisor/acceptance/schedule.h"

namespace gradmark {
namespace {

struct LaunchedJob {
  std::vector<NodeFacts> nodes;
  std::vector<std::vector<PlannedCase>> offers;
};

// Each of a host's `copies` of gradmark sees all its 8 GPUs, and offers two cases for each.
LaunchedJob launched(int hosts, int copies) {
  LaunchedJob job;
  for (int node = 0; node < hosts * copies; ++node) {
    // As `mpirun --map-by node` numbers them.
    NodeFacts& facts = job.nodes.emplace_back(fmt::format("node{}", node % hosts));
    auto& offer = job.offers.emplace_back();
    for (int gpu = 0; gpu < 8; ++gpu)
      facts.gpus.push_back({fmt::format("GPU-{:04}{:04}", node % hosts, gpu), {gpu / 4}});
    for (const char* model : {"resnet50", "vit-b16"}) {
      for (const NodeGpu& gpu : facts.gpus) offer.push_back({{.model = model, .device = gpu.uuid}});
    }
  }
  return job;
}

std::vector<const TestedDevice*> all_of(const std::vector<TestedDevice>& devices) {
  std::vector<const TestedDevice*> all;
  all.reserve(devices.size());
  for (const TestedDevice& device : devices) all.push_back(&device);
  return all;
}

TEST(AcceptanceSchedule, HasAsManyTurnsFor1024NodesAsForTwo) {
  const LaunchedJob job = launched(1024, 1);
  const std::vector<TestedDevice> devices = tested_devices(job.nodes, job.offers);
  const LinkGroups groups = link_groups(all_of(devices));
  EXPECT_EQ(std::tuple(devices.size(), groups.within_hosts.size(), groups.whole_job.size(), groups.rails.size()),
            std::tuple(8192, 1024, 8192, 8));
  const PlacedCase rail = place_check({}, job.nodes, groups.rails[5]);
  const Placement& last = rail.placements.back();
  EXPECT_EQ(std::tuple(rail.planned.settings.ranks, last.rank, last.node, last.gpus.index, last.host.count),
            std::tuple(1024, 1023, 1023, 5, 1));
  EXPECT_EQ(last.near.value_or(NearCores()).cores, Cores{1});
}

TEST(AcceptanceSchedule, TestsAGpuOnceThoughSeveralCopiesSeeIt) {
  const LaunchedJob job = launched(2, 8);
  const std::vector<TestedDevice> devices = tested_devices(job.nodes, job.offers);
  ASSERT_EQ(devices.size(), 16);
  EXPECT_EQ(std::tuple(devices[9].host, devices[9].on_host.index, devices[9].on_host.count, devices[9].cases.size()),
            std::tuple("node1", 1, 8, 2));
}

TEST(AcceptanceSchedule, KeepsRailsInLineWhenAGpuIsLeftOut) {
  const LaunchedJob job = launched(3, 1);
  const std::vector<TestedDevice> devices = tested_devices(job.nodes, job.offers);
  std::vector<const TestedDevice*> working = all_of(devices);
  working.erase(working.begin() + 2);
  const LinkGroups groups = link_groups(working);
  EXPECT_EQ(std::tuple(groups.rails[2].size(), groups.rails[3].size()), std::tuple(2, 3));
  EXPECT_EQ(place_check({}, job.nodes, groups.within_hosts[0]).placements[2].gpus.index, 3);
}

TEST(AcceptanceSchedule, ScalesFromFiveMinutesToANight) {
  const BurnInLengths quick = burn_in_lengths(300, 200, 2, 8);
  EXPECT_EQ(std::tuple(quick.alone, quick.together), std::tuple(std::nullopt, 60));
  const BurnInLengths night = burn_in_lengths(8 * 3600, 2500, 2, 8);
  EXPECT_EQ(night.alone, 60);
  EXPECT_EQ(2500 + 16 * (60 + 15) + 2 * (night.together + 15), 8 * 3600);
}

}  // namespace
}  // namespace gradmark
