#pragma once

#include <optional>
#include <string>
#include <vector>

#include "supervisor/nodes/node_facts.h"
#include "supervisor/sweeps/supervise.h"

// Who does what in an acceptance test, and for how long.
namespace gradmark {

struct TestedDevice {
  int node = 0;
  std::string host;
  // Its place among the devices of its host.
  GroupIndex on_host;
  // The cases of its burn-in. The first also says how its workers are started.
  std::vector<PlannedCase> cases;

  const DeviceSpec& spec() const { return cases[0].settings.device; }
};

// `offers` are each node's cases, for each of its devices. A device that several nodes see is the first one's. Those of
// one host come together.
std::vector<TestedDevice> tested_devices(const std::vector<NodeFacts>& nodes,
                                         const std::vector<std::vector<PlannedCase>>& offers);

// A check with one rank on each of these devices.
PlacedCase place_check(Case settings, const std::vector<NodeFacts>& nodes,
                       const std::vector<const TestedDevice*>& devices);

struct LinkGroups {
  // The GPUs of each host that has several. All hosts run at once.
  std::vector<std::vector<const TestedDevice*>> within_hosts;
  // Empty with one host.
  std::vector<const TestedDevice*> whole_job;
  // The first device of each host, then the second, and so on: GPUs of one number usually share a network rail.
  std::vector<std::vector<const TestedDevice*>> rails;
};

// MIG instances have no links, and a host's cores count as one device.
LinkGroups link_groups(const std::vector<const TestedDevice*>& devices);

struct BurnInLengths {
  // For each case. A device runs alone only if there is time for that.
  std::optional<double> alone;
  double together = 0;
};

// For a test of `total` seconds, of which the checks have `used` some.
BurnInLengths burn_in_lengths(double total, double used, int cases, int devices_on_host);

}  // namespace gradmark
