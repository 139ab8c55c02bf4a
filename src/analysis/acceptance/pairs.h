#pragma once

#include "analysis/acceptance/check.h"

namespace gradmark {

struct PairFindings {
  // Each names a node, a device or a link, or says that there are too few to tell.
  std::vector<std::string> faults;
  // What is no fault, such as pairs that the design makes slower.
  std::vector<std::string> remarks;
  // Whether there were enough pairs to hold them against each other.
  bool were_compared = false;
};

// A pair is slow if it is below the floor, or below half of what is usual among pairs like it.
PairFindings examine_pairs(const PairMatrix& matrix, const DeviceNames& names);

constexpr const char* kForSlowPairs =
    "within a node see `nvidia-smi topo -m` and `nvidia-smi nvlink -s`; between nodes check the cable, the port's rate "
    "(`ibstat` or `ethtool`) and its error counters";

}  // namespace gradmark
