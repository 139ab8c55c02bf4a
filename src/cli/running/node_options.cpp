#include "cli/running/node_options.h"

#include <algorithm>

#include "base/process/environment.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "cluster/addresses.h"
#include "machine/device_spec.h"
#include "supervisor/workers/worker_pool.h"

namespace gradmark {
namespace {

constexpr const char* kGroup = "Several nodes (mpirun, srun, torchrun and Kubeflow need none of these)";
constexpr int kMostLocalRanks = 1024;

int slots_of(const Launch& launch, const NodeFacts& node, const std::vector<PlannedCase>& cases) {
  if (launch.ranks_per_node) return std::clamp(*launch.ranks_per_node, 1, kMostLocalRanks);
  if (launch.nodes == 1) return kMostLocalRanks;
  if (cases.empty()) return 1;
  const DeviceSpec& device = cases.front().settings.device;
  if (device.kind == DeviceSpec::Kind::kCpu || !has_nvidia_driver() || launch.is_idle_replica) return 1;
  if (!device.indices.empty()) return static_cast<int>(device.indices.size());
  // A process may see only one of them.
  if (device.uuid.empty() && node.has_mig_instance()) return static_cast<int>(node.gpus.size());
  return std::max(1,
                  ask_worker({.task = Task::kDescribe, .settings = cases.front().settings}, 120).at("gpus").get<int>());
}

}  // namespace

std::vector<Option> node_options() {
  return {
      {"rendezvous", "HOST:PORT", "where node 0 listens", kGroup},
      {"nodes", "N", "how many copies of this command make up the job", kGroup},
      {"node-rank", "I", "this node's number, from 0", kGroup},
      {"ranks-per-node", "N", "processes on each node (default: one for each GPU, or one)", kGroup},
      {"interface", "NAME", "the network interface for gradients (default: the one that reaches node 0)", kGroup},
      {"join-timeout", "TIME", "how long to wait for the other nodes to start (default: 15m)", kGroup},
      {"peer-timeout", "TIME", "how long a rank may be silent (default: 30s); ten times that while it starts", kGroup},
      {"stall-timeout", "TIME", "how long one read of the data may take before the case fails (default: 5m)", "Input"}};
}

NodeSetup node_setup(const Arguments& arguments, const std::vector<PlannedCase>& cases,
                     const std::optional<std::string>& tf_config) {
  LaunchFlags flags{arguments.get("rendezvous"), int_option(arguments, "node-rank", 0),
                    int_option(arguments, "nodes", 1), int_option(arguments, "ranks-per-node", 1, kMostLocalRanks),
                    tf_config};
  NodeSetup setup{.launch = detect_launch(flags, environment_variable)};
  // A launcher's job of one is no job: --ranks then starts local ranks, as it does with no launcher.
  if (setup.launch.nodes == 1 && setup.launch.ranks_per_node == 1 && !flags.ranks_per_node)
    setup.launch.ranks_per_node.reset();
  if (const auto text = arguments.get("join-timeout")) setup.join_timeout = parse_seconds("--join-timeout", *text);
  // Heartbeats are half a second apart.
  if (const auto text = arguments.get("peer-timeout"))
    setup.peer_timeout = std::max(2.0, parse_seconds("--peer-timeout", *text));
  if (const auto text = arguments.get("stall-timeout")) setup.stall_timeout = parse_seconds("--stall-timeout", *text);

  setup.self = describe_node();
  setup.self.slots = slots_of(setup.launch, setup.self, cases);
  if (const auto interface = arguments.get("interface")) {
    own_addresses(interface);
    if (setup.launch.nodes > 1) setup.self.interface = interface;
  }
  return setup;
}

}  // namespace gradmark
