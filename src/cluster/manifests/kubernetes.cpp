#include <fmt/format.h>

#include "cluster/launchers.h"
#include "cluster/manifests/job_spec.h"
#include "cluster/manifests/pod.h"
#include "cluster/manifests/yaml.h"

namespace gradmark {
namespace {

// packaging/Containerfile sets these up for MPIJob.
constexpr const char* kSshKeys = "/etc/gradmark/ssh";
constexpr const char* kSshdConfig = "/etc/gradmark/sshd_config";

Json object(const JobSpec& spec, const std::string& api_version, const std::string& kind, Json body) {
  Json metadata{{"name", spec.name}};
  if (spec.name_space) metadata["namespace"] = *spec.name_space;
  return {{"apiVersion", api_version}, {"kind", kind}, {"metadata", metadata}, {"spec", std::move(body)}};
}

// Never restarted: a second attempt would report a figure as if the first had not failed.
Json replicas(int count, Json pod) {
  return {{"replicas", count}, {"restartPolicy", "Never"}, {"template", pod_template(std::move(pod))}};
}

Json gradmark_pod(const JobSpec& spec, const std::string& container) {
  return pod_spec(spec, container, {"gradmark"}, spec.arguments);
}

Json tf_job(const JobSpec& spec) {
  Json body;
  // Finished pods are kept, because rank 0's log holds the results.
  (spec.api_version == "v1" ? body["runPolicy"] : body)["cleanPodPolicy"] = "Running";
  body["tfReplicaSpecs"]["Worker"] = replicas(spec.nodes, gradmark_pod(spec, "tensorflow"));
  return object(spec, "kubeflow.org/" + spec.api_version, "TFJob", body);
}

Json pytorch_job(const JobSpec& spec) {
  Json body{{"nprocPerNode", std::to_string(spec.ranks_per_node())}};
  body["pytorchReplicaSpecs"]["Master"] = replicas(1, gradmark_pod(spec, "pytorch"));
  if (spec.nodes > 1) body["pytorchReplicaSpecs"]["Worker"] = replicas(spec.nodes - 1, gradmark_pod(spec, "pytorch"));
  return object(spec, "kubeflow.org/v1", "PyTorchJob", body);
}

Json mpi_job(const JobSpec& spec) {
  std::vector<std::string> arguments{"-n", std::to_string(spec.nodes * spec.ranks_per_node()), "--bind-to", "none"};
  // An ssh session does not have its container's variables.
  for (const auto& [name, value] : pod_environment(spec)) arguments.insert(arguments.end(), {"-x", name});
  arguments.emplace_back("gradmark");
  arguments.insert(arguments.end(), spec.arguments.begin(), spec.arguments.end());

  // The launcher runs no rank. It needs the working folder to exist, but no devices and no claims.
  JobSpec launcher = spec;
  launcher.gpus = 0;
  launcher.resources.clear();
  launcher.volumes.clear();
  // The operator sets only Open MPI 4's names for these.
  launcher.environment.emplace_back("PRTE_MCA_prte_default_hostfile", "/etc/mpi/hostfile");
  launcher.environment.emplace_back("PRTE_MCA_prte_keep_fqdn_hostnames", "1");

  Json body{{"slotsPerWorker", spec.ranks_per_node()},
            {"sshAuthMountPath", kSshKeys},
            {"launcherCreationPolicy", "WaitForWorkersReady"},
            {"runPolicy", {{"cleanPodPolicy", "Running"}, {"backoffLimit", 0}}}};
  body["mpiReplicaSpecs"]["Launcher"] = replicas(1, pod_spec(launcher, "launcher", {"mpirun"}, arguments));
  body["mpiReplicaSpecs"]["Worker"] =
      replicas(spec.nodes, pod_spec(spec, "worker", {"/usr/sbin/sshd"}, {"-De", "-f", kSshdConfig}));
  return object(spec, "kubeflow.org/v2beta1", "MPIJob", body);
}

// With a runtime of its own: the stock one restarts pods that fail, and a TrainJob cannot change that.
std::vector<Json> train_job(const JobSpec& spec) {
  const std::string version = "trainer.kubeflow.org/v1alpha1";
  Json pod = gradmark_pod(spec, "node");
  pod["restartPolicy"] = "Never";
  Json node{{"name", "node"}};
  node["template"]["metadata"]["labels"]["trainer.kubeflow.org/trainjob-ancestor-step"] = "trainer";
  node["template"]["spec"] = {{"backoffLimit", 0}, {"template", pod_template(pod)}};
  Json runtime{{"mlPolicy", {{"numNodes", spec.nodes}, {"torch", Json::object()}}}};
  runtime["template"]["spec"]["replicatedJobs"] = Json::array({node});
  return {object(spec, version, "TrainingRuntime", runtime),
          object(spec, version, "TrainJob",
                 {{"runtimeRef", {{"kind", "TrainingRuntime"}, {"name", spec.name}}},
                  {"trainer", {{"numNodes", spec.nodes}, {"numProcPerNode", spec.ranks_per_node()}}}})};
}

// The headless Service gives the pods their DNS names.
std::vector<Json> indexed_job(JobSpec spec) {
  spec.environment.emplace_back("GRADMARK_NODES", std::to_string(spec.nodes));
  spec.environment.emplace_back("GRADMARK_RENDEZVOUS", fmt::format("{0}-0.{0}:{1}", spec.name, kDefaultPort));
  Json pod = gradmark_pod(spec, "gradmark");
  pod["subdomain"] = spec.name;
  pod["restartPolicy"] = "Never";
  return {object(spec, "v1", "Service",
                 {{"clusterIP", "None"}, {"publishNotReadyAddresses", true}, {"selector", {{"job-name", spec.name}}}}),
          object(spec, "batch/v1", "Job",
                 {{"completionMode", "Indexed"},
                  {"completions", spec.nodes},
                  {"parallelism", spec.nodes},
                  {"backoffLimit", 0},
                  {"template", pod_template(pod)}})};
}

}  // namespace

std::string kubernetes_manifest(const JobSpec& spec) {
  refuse_secrets(spec);
  switch (spec.kind) {
    case ManifestKind::kTfJob: return to_yaml({tf_job(spec)});
    case ManifestKind::kMpiJob: return to_yaml({mpi_job(spec)});
    case ManifestKind::kPyTorchJob: return to_yaml({pytorch_job(spec)});
    case ManifestKind::kTrainJob: return to_yaml(train_job(spec));
    default: return to_yaml(indexed_job(spec));
  }
}

}  // namespace gradmark
