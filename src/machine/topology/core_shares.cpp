#include "machine/topology/core_shares.h"

#include <hwloc.h>

#include <climits>
#include <memory>

#include "base/error.h"

namespace gradmark {

Cores share_of(const Cores& cores, int index, int count) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw std::bad_alloc();
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(topology, hwloc_topology_destroy);
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> allowed(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const int core : cores) hwloc_bitmap_set(allowed.get(), core);
  if (hwloc_topology_load(topology) != 0 || hwloc_topology_restrict(topology, allowed.get(), 0) != 0) {
    throw Error("hwloc cannot read this machine's topology: " + errno_text(errno), "check that /sys is mounted");
  }
  std::vector<hwloc_cpuset_t> shares(count);
  hwloc_obj_t root = hwloc_get_root_obj(topology);
  hwloc_distrib(topology, &root, 1, shares.data(), count, INT_MAX, 0);
  Cores share;
  for (const int core : cores) {
    if (hwloc_bitmap_isset(shares[index], core) != 0) share.push_back(core);
  }
  for (hwloc_cpuset_t set : shares) hwloc_bitmap_free(set);
  return share;
}

}  // namespace gradmark
