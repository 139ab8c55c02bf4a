#pragma once

#include "machine/cpu.h"

namespace gradmark {

// Share number `index` of `cores` divided `count` ways. Shares keep within NUMA nodes, caches and physical cores where
// they can. They are disjoint unless there are more of them than cores.
Cores share_of(const Cores& cores, int index, int count);

}  // namespace gradmark
