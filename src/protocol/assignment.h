#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/json/json.h"
#include "machine/cpu.h"
#include "options/case.h"

namespace gradmark {

// Number `index` of `count` ranks that have something in common.
struct GroupIndex {
  int index = 0;
  int count = 1;
};

// A rank's claim on the cores of its GPU's NUMA node.
struct NearCores {
  Cores cores;
  // The ranks whose GPUs are there.
  GroupIndex among;
  // The fewest that any rank of the host gets this way.
  int fewest = 0;
  // The cores that are near no rank's GPU.
  Cores spare;
};

// Where one rank stands in its job.
struct Placement {
  int rank = 0;
  int node = 0;
  // This case's ranks on the same host, and those of them that see the same GPUs.
  GroupIndex host;
  GroupIndex gpus;
  // The ranks that have the same cores, and the same host, in the sweep's largest case. Dividing by these counts gives
  // a rank the same cores in every case of a sweep, so that its speed-ups mean something.
  GroupIndex cores;
  int host_shares = 1;
  // Where it listens for other ranks.
  std::string address = "127.0.0.1";
  std::optional<std::string> interface;
  // The cases that run at once under `share`, each of one rank. Cases that do not wait for each other have a count
  // of 1, and the index of their first worker.
  GroupIndex tenant;
  // The GPU that it should find, if it uses one and NVML tells.
  std::optional<std::string> gpu_uuid;
  // Before driver 570, a process sees one MIG instance at most. So where a node has any, each rank is shown only its
  // own GPU, and this is how many the node has.
  std::optional<int> separate_gpus;
  // On a GPU, this takes the place of `cores`.
  std::optional<NearCores> near;

  // Its number among the workers that run at once.
  int worker_index() const { return rank + tenant.index; }
};

enum class Task : uint8_t {
  kRank,
  // Take part in MPI's start and end, for a case that does not use this node.
  kJoinMpi,
  // These answer with a msg::Finished and its value: rank 0's `text` through MPI, and what worker/inspection.h gives.
  kBroadcastText,
  kDescribe,
  kTestArithmetic
};
constexpr auto names_of(Task /*tag*/) {
  return std::array{"rank", "sit-out", "share-text", "describe", "test-arithmetic"};
}

// The first message that a worker gets.  messages.h has the others.
struct Assignment {
  Task task = Task::kRank;
  Case settings;
  Placement placement;
  std::string text;
};

void to_json(Json& json, const Assignment& object);
void from_json(const Json& json, Assignment& object);

// The key that is set once a case's workers have called MPI_Init.
constexpr const char* kMpiStarted = "mpi-started";
// Among cases that run apart: this and the index of a case's first worker are a key that is set once it is over.
constexpr const char* kCaseOver = "over/";

}  // namespace gradmark
