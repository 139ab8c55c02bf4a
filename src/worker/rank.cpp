#include "worker/rank.h"

#include <cmath>

#include "base/random.h"
#include "cluster/transports/transports.h"
#include "machine/memory.h"
#include "results/json.h"
#include "worker/link_probe.h"
#include "worker/settle.h"
#include "worker/step_loop.h"

namespace gradmark {
namespace {

std::unique_ptr<MeteredCollectives> connect_ranks(const Case& settings, const Placement& placement,
                                                  const std::string& device, Uplink& uplink) {
  if (!settings.uses_collectives()) return nullptr;
  uplink.progress("connecting ranks");
  // Whatever can go wrong on a single rank has done so by now; after MPI has started, a failure would end the sweep.
  uplink.gather();
  const GroupSetup setup{.rank = placement.rank,
                         .ranks = settings.ranks.value_or(1),
                         .device = device,
                         .wire = settings.gradient_precision.value_or(Precision::kFp32),
                         .address = placement.address,
                         .interface = placement.interface,
                         .set = [&](const std::string& key, const std::string& value) { uplink.set(key, value); },
                         .get = [&](const std::string& key) { return uplink.get(key); }};
  auto connect = settings.collectives == Transport::kNccl ? nccl_collectives : gloo_collectives;
  if (settings.collectives == Transport::kMpi) {
    connect = mpi_collectives;
    if (placement.rank == 0) uplink.set(kMpiStarted, "");
  }
  return std::make_unique<MeteredCollectives>(connect(setup), activation_bytes(setup.wire));
}

// The weights' projection on a fixed random direction, over their norm.
double fingerprint(const Graph& graph, Workload& workload) {
  Random random{0};
  double projection = 0;
  double squares = 0;
  for (int index = 0; index < std::ssize(graph.parameters); ++index) {
    // Each rank keeps running statistics of its own batches.
    if (!graph.parameters[index].trainable) continue;
    for (const double weight : workload.parameter(index)) {
      projection += weight * random.uniform(-1, 1);
      squares += weight * weight;
    }
  }
  return projection / std::sqrt(squares);
}

}  // namespace

void run_rank(const Assignment& assignment, Uplink& uplink, Result& result) {
  const Placement& placement = assignment.placement;
  Settled settled = settle(placement, uplink, result);
  const Case& settings = result.settings;
  if (placement.rank == 0) uplink.send({{"type", "settled"}, {"result", result}});

  std::optional<Feed> feed;
  if (settings.mode != Mode::kProbe) feed.emplace(std::move(settled.data), settled.pipeline, placement, uplink, result);
  std::unique_ptr<MeteredCollectives> peers =
      connect_ranks(settings, placement, settled.engine_settings.device, uplink);
  std::unique_ptr<Workload> workload;
  if (settled.engine != nullptr) {
    uplink.progress("loading the model");
    settled.engine_settings.peers = peers.get();
    const Weights weights =
        settings.weights ? load_weights(*settings.weights, settled.graph) : random_weights(settings.seed);
    workload = settled.engine->load(settled.graph, settled.engine_settings, weights);
  }

  result.ranks = {{.rank = placement.rank, .host = result.machine.host, .device = settled.rank_device}};
  if (feed) run_steps({*feed, workload.get(), peers.get(), uplink, placement}, result);
  result.ranks[0].peak_bytes = result.memory.peak_bytes = peak_resident_memory();
  if (peers && workload) {
    result.ranks[0].weights_fingerprint = fingerprint(settled.graph, *workload);
    measure_link(*peers, uplink, result);
  } else if (peers && !feed) {
    sweep_link(*peers, uplink, result);
  }
  if (peers && settings.collectives == Transport::kMpi) peers.reset();
  // Before the destructors, which wait for reads that may never return and for peers that are about to be killed.
  uplink.send({{"type", "finished"}, {"result", result}});
  uplink.get("never set: the supervisor ends the workers once all have finished");
}

}  // namespace gradmark
