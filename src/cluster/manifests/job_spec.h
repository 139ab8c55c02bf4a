#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text/names.h"

namespace gradmark {

enum class ManifestKind : uint8_t { kTfJob, kMpiJob, kPyTorchJob, kTrainJob, kJob, kSlurm };
constexpr auto names_of(ManifestKind /*tag*/) {
  return std::array{"tfjob", "mpijob", "pytorchjob", "trainjob", "job", "slurm"};
}

struct Toleration {
  std::string key;
  std::optional<std::string> value;
  std::optional<std::string> effect;
};

// A job to run gradmark on several nodes.
struct JobSpec {
  using Pairs = std::vector<std::pair<std::string, std::string>>;

  ManifestKind kind = ManifestKind::kJob;
  std::string name = "gradmark";
  int nodes = 1;
  // For each node.
  int gpus = 0;
  Pairs environment;
  // What follows `gradmark`.
  std::vector<std::string> arguments;

  // Kubernetes only.
  std::string image;
  std::optional<std::string> name_space;
  Pairs resources;
  Pairs node_selector;
  std::vector<Toleration> tolerations;
  // A claim, and where it is mounted.
  Pairs volumes;
  std::optional<std::string> results_claim;
  // For a TFJob: "v1" or "v1beta2".
  std::string api_version = "v1";

  // Slurm only: gradmark's path on the nodes.
  std::string program;

  int ranks_per_node() const { return gpus > 0 ? gpus : 1; }
};

// Throws InputError if a variable or an argument would put a secret key into the text.
void refuse_secrets(const JobSpec& spec);

// YAML for `kubectl apply -f`.
std::string kubernetes_manifest(const JobSpec& spec);

// A script for `sbatch`.
std::string slurm_script(const JobSpec& spec);

}  // namespace gradmark
