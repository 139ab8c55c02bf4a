#include "run/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/units.h"

namespace gradmark {
namespace {

// For each of the first `ranks` ranks, its place among those whose nodes give the same key.
template <class Key>
std::vector<Among> group_by(const std::vector<const NodeFacts*>& node_of, int ranks, Key key) {
  std::map<std::string, int> counts;
  std::vector<Among> places(ranks);
  for (int rank = 0; rank < ranks; ++rank) places[rank].index = counts[key(*node_of[rank])]++;
  for (int rank = 0; rank < ranks; ++rank) places[rank].count = counts[key(*node_of[rank])];
  return places;
}

}  // namespace

int total_slots(const std::vector<NodeFacts>& nodes) {
  int slots = 0;
  for (const NodeFacts& node : nodes) slots += node.slots;
  return slots;
}

std::vector<Placement> place_ranks(const std::vector<NodeFacts>& nodes, int ranks, int most_ranks) {
  std::vector<const NodeFacts*> node_of;
  for (const NodeFacts& node : nodes) node_of.insert(node_of.end(), node.slots, &node);
  if (ranks > std::ssize(node_of)) {
    throw Unsupported(fmt::format("{} ranks were asked for, and the job was launched with {}", ranks, node_of.size()),
                      "launch more, or give --ranks-per-node");
  }
  most_ranks = std::clamp(most_ranks, ranks, static_cast<int>(node_of.size()));
  const auto host_of = [](const NodeFacts& node) { return node.host; };
  const auto hosts = group_by(node_of, ranks, host_of);
  const auto gpus = group_by(node_of, ranks, [](const NodeFacts& node) { return node.host + " " + node.visible_gpus; });
  const auto cores =
      group_by(node_of, most_ranks, [](const NodeFacts& node) { return node.host + " " + node.affinity; });
  const auto host_shares = group_by(node_of, most_ranks, host_of);
  std::vector<Placement> placements;
  placements.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const NodeFacts& node = *node_of[rank];
    placements.push_back({rank, static_cast<int>(&node - nodes.data()), hosts[rank], gpus[rank], cores[rank],
                          host_shares[rank].count, node.address, node.interface});
  }
  return placements;
}

}  // namespace gradmark
