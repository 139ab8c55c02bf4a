#pragma once

#include <vector>

#include "run/assignment.h"

namespace gradmark {

// What a node says of itself when it joins a job.
struct NodeFacts {
  std::string host;
  std::string affinity;
  std::string visible_gpus;
  // How many ranks it runs at most.
  int slots = 1;
  std::string address = "127.0.0.1";
  std::optional<std::string> interface;
};

// Fills the nodes' slots in order. `most_ranks` is that of the sweep's largest case.
// Throws Unsupported if there are not enough.
std::vector<Placement> place_ranks(const std::vector<NodeFacts>& nodes, int ranks, int most_ranks);

int total_slots(const std::vector<NodeFacts>& nodes);

}  // namespace gradmark
