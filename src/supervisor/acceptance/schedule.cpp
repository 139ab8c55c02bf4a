#include "supervisor/acceptance/schedule.h"

#include <algorithm>
#include <map>

namespace gradmark {
namespace {

// Where the device stands among those that its node's CUDA shows.
int cuda_index(const NodeFacts& node, const TestedDevice& device) {
  if (!device.spec().indices.empty()) return device.spec().indices[0];
  const auto found =
      std::ranges::find_if(node.gpus, [&](const NodeGpu& gpu) { return gpu.uuid.starts_with(device.spec().uuid); });
  if (device.spec().uuid.empty()) return 0;
  return found == node.gpus.end() ? device.on_host.index : static_cast<int>(found - node.gpus.begin());
}

}  // namespace

std::vector<TestedDevice> tested_devices(const std::vector<NodeFacts>& nodes,
                                         const std::vector<std::vector<PlannedCase>>& offers) {
  std::map<std::string, size_t> host_numbers;
  std::vector<std::vector<TestedDevice>> hosts;
  for (int node = 0; node < std::ssize(offers); ++node) {
    const NodeFacts& facts = nodes[node];
    const size_t number = host_numbers.try_emplace(facts.host, hosts.size()).first->second;
    if (number == hosts.size()) hosts.emplace_back();
    for (const PlannedCase& planned : offers[node]) {
      const DeviceSpec& spec = planned.settings.device;
      auto known = std::ranges::find_if(hosts[number], [&](const TestedDevice& other) {
        const NodeFacts& owner = nodes[other.node];
        return other.spec() == spec &&
               (!spec.uuid.empty() || (owner.affinity == facts.affinity && owner.visible_gpus == facts.visible_gpus));
      });
      if (known == hosts[number].end()) known = hosts[number].insert(known, {node, facts.host});
      if (known->node == node) known->cases.push_back(planned);
    }
  }
  std::vector<TestedDevice> devices;
  for (std::vector<TestedDevice>& own : hosts) {
    for (int i = 0; i < std::ssize(own); ++i) {
      own[i].on_host = {i, static_cast<int>(own.size())};
      devices.push_back(std::move(own[i]));
    }
  }
  return devices;
}

PlacedCase place_check(Case settings, const std::vector<NodeFacts>& nodes,
                       const std::vector<const TestedDevice*>& devices) {
  const Case& model = devices[0]->cases[0].settings;
  const bool on_gpus = !model.device.uuid.empty() || model.device.kind == DeviceSpec::Kind::kCuda;
  settings.system = model.system;
  settings.threads = model.threads;
  settings.ranks = devices.size();
  settings.device = model.device;
  // NCCL needs each rank to see its peers' GPUs.
  if (devices.size() > 1) settings.device = on_gpus ? "cuda" : "cpu";
  std::map<std::string, int> on_host;
  for (const TestedDevice* device : devices) ++on_host[device->host];

  PlacedCase placed{{std::move(settings)}};
  for (const TestedDevice* device : devices) {
    const NodeFacts& node = nodes[device->node];
    Placement placement{.rank = static_cast<int>(placed.placements.size()),
                        .node = device->node,
                        .host = {0, on_host[device->host]},
                        .address = node.address,
                        .interface = node.interface};
    const int index = cuda_index(node, *device);
    if (on_gpus && devices.size() > 1) placement.gpus = {index, index + 1};
    // Pinned memory must be on the GPU's own NUMA node.
    if (on_gpus && index < std::ssize(node.gpus) && !node.gpus[index].near_cores.empty() && !model.system.wrap) {
      const NodeGpu& gpu = node.gpus[index];
      placement.gpu_uuid = gpu.uuid;
      placement.near = NearCores{.cores = gpu.near_cores, .fewest = static_cast<int>(gpu.near_cores.size())};
    }
    placed.placements.push_back(std::move(placement));
  }
  return placed;
}

LinkGroups link_groups(const std::vector<const TestedDevice*>& devices) {
  std::vector<std::vector<const TestedDevice*>> hosts;
  for (const TestedDevice* device : devices) {
    const DeviceSpec& spec = device->spec();
    if (spec.uuid.starts_with("MIG-")) continue;
    const bool is_new = hosts.empty() || hosts.back()[0]->host != device->host;
    if (is_new) hosts.emplace_back();
    if (is_new || !spec.uuid.empty() || spec.kind == DeviceSpec::Kind::kCuda) hosts.back().push_back(device);
  }
  LinkGroups groups;
  std::map<int, std::vector<const TestedDevice*>> rails;
  for (const auto& own : hosts) {
    if (own.size() > 1) groups.within_hosts.push_back(own);
    if (hosts.size() > 1) groups.whole_job.insert(groups.whole_job.end(), own.begin(), own.end());
    for (const TestedDevice* device : own) rails[device->on_host.index].push_back(device);
  }
  for (auto& [number, rail] : rails) {
    if (rail.size() > 1) groups.rails.push_back(std::move(rail));
  }
  return groups;
}

BurnInLengths burn_in_lengths(double total, double used, int cases, int devices_on_host) {
  // To start a case, warm it up and check its arithmetic.
  constexpr double kStart = 15;
  const int turns = cases * devices_on_host;
  const double alone = std::min(60.0, total / 10 / turns);
  BurnInLengths lengths;
  if (alone >= 10 && devices_on_host > 1) lengths.alone = alone;
  const double left = total - used - (lengths.alone ? turns * (alone + kStart) : 0);
  // A five-minute test keeps the minute that it takes to judge drift.
  lengths.together = std::max(std::min(60.0, total / 5), left / cases - kStart);
  return lengths;
}

}  // namespace gradmark
