#include <fmt/format.h>

#include "machine/cgroup.h"
#include "machine/cpu.h"
#include "machine/device_spec.h"
#include "machine/load.h"
#include "machine/mounts.h"
#include "support/scratch.h"

namespace gradmark {
namespace {

TEST(Cgroup, V2TakesTheTightestAncestor) {
  const Scratch s;
  s.write("proc/cgroup", "0::/pod/container\n");
  s.write("proc/mountinfo", fmt::format("1 0 0:1 / {}/fs rw - cgroup2 cgroup2 rw\n", s.path().string()));
  s.write("fs/pod/cpu.max", "250000 100000\n");
  s.write("fs/pod/memory.max", "1000\n");
  s.write("fs/pod/memory.current", "900\n");
  s.write("fs/pod/memory.stat", "anon 300\ninactive_file 500\nactive_file 100\n");
  s.write("fs/pod/container/cpu.max", "max 100000\n");
  s.write("fs/pod/container/memory.max", "max\n");
  const Cgroup cgroup(s.path() / "proc");
  EXPECT_EQ(cgroup.cpu_quota(), 2.5);
  EXPECT_EQ(cgroup.memory_limit(), 1000);
  EXPECT_EQ(cgroup.memory_available(), 700);
}

TEST(Cgroup, V1InAContainerIsMountedAtItsOwnGroup) {
  const Scratch s;
  s.write("proc/cgroup", "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n");
  s.write("proc/mountinfo", fmt::format("1 0 0:1 /docker/a {0}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                                        "2 0 0:2 /docker/a {0}/memory rw - cgroup cgroup rw,memory\n",
                                        s.path().string()));
  s.write("cpu/cpu.cfs_quota_us", "50000\n");
  s.write("cpu/cpu.cfs_period_us", "100000\n");
  s.write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  const Cgroup cgroup(s.path() / "proc");
  EXPECT_EQ(cgroup.cpu_quota(), 0.5);
  EXPECT_EQ(cgroup.memory_limit(), std::nullopt);
}

TEST(Cpu, ThreadsFollowTheMaskAndTheQuota) {
  EXPECT_EQ(threads_for(64, 2.5), 2);
  EXPECT_EQ(threads_for(64, 0.5), 1);
  EXPECT_EQ(threads_for(4, 16), 4);
  EXPECT_EQ(threads_for(4, std::nullopt), 4);
}

TEST(Cpu, ReadsAndWritesCoreSets) {
  EXPECT_EQ(parse_cores("0-2+8"), (Cores{0, 1, 2, 8}));
  EXPECT_EQ(format_cores({0, 1, 2, 8, 10, 11}), "0-2+8+10-11");
  for (const char* bad : {"", "3-1", "0-", "a", "0-99999999"}) EXPECT_EQ(parse_cores(bad), std::nullopt) << bad;
  EXPECT_THAT(parse_device("cuda:4-7").indices, ElementsAre(4, 5, 6, 7));
  EXPECT_THAT(error_of([] { parse_device("cdua"); }), HasSubstr("did you mean 'cuda'"));
}

TEST(Load, CountsOnlyOurCores) {
  const auto times = core_times("cpu 9 9 9 9 9 9 9 9\ncpu0 900 0 0 0 0 0 0 0\ncpu1 100 0 50 7 7 0 0 20\n", {1});
  EXPECT_DOUBLE_EQ(times.value_or(CoreTimes()).busy, 1.5);
  EXPECT_DOUBLE_EQ(times.value_or(CoreTimes()).stolen, 0.2);
  EXPECT_FALSE(core_times("cpu0 1 1 1 1 1 1 1 1\n", {0, 1}));
}

TEST(Mounts, ReadEscapedPathsAndNfsCounters) {
  const auto mounts = parse_mounts("9 1 0:5 / /mnt/my\\040data rw,noatime shared:1 - nfs4 srv:/x rw,vers=4.2\n");
  ASSERT_EQ(mounts.size(), 1);
  EXPECT_EQ(mounts[0].point, "/mnt/my data");
  EXPECT_EQ(mounts[0].options, "rw,noatime,vers=4.2");
  EXPECT_TRUE(mounts[0].is_network());
  const char* statistics =
      "device a:/y mounted on /other with fstype nfs4 statvers=1.1\n\tbytes:\t1 2 3 4 5 6 7 8\n"
      "device srv:/x mounted on /mnt/my\\040data with fstype nfs4 statvers=1.1\n\tage:\t9\n\tbytes:\t10 20 30 40 50 60 "
      "70 80\n";
  EXPECT_EQ(nfs_bytes_read(statistics, mounts[0].point), 50);
  EXPECT_EQ(nfs_bytes_read(statistics, "/"), std::nullopt);
}

}  // namespace
}  // namespace gradmark
