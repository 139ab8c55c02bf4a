#pragma once

#include "data/formats/data_set.h"
#include "data/pipeline/pipeline.h"
#include "engines/engine.h"
#include "models/model.h"
#include "worker/channel/supervisor_channel.h"
#include "worker/exchange/metered_collectives.h"

namespace gradmark {

// All that a job needs to know, with nothing left open. Nothing large has been allocated yet.
struct ResolvedCase {
  Placement placement;
  Case settings;
  Machine machine;
  std::map<std::string, std::string> software;
  // What was noticed on the way.
  Remarks remarks;

  // "cuda:1", or "cpu:0-3".
  std::string device_name;
  // Null, with an empty graph, if the case computes nothing.
  const EngineInfo* engine = nullptr;
  // Without peers.
  EngineSettings engine_settings;
  // With no model, it has only the usual sizes.
  Model model;
  ModelFacts facts;
  ModelSize size;
  // Of one micro-batch. The pipeline's batch is a whole step's.
  Graph graph;
  std::optional<DataSet> data;
  PipelineOptions pipeline;
  // For a language model's server, which has no graph of a batch.
  std::optional<TokenSetup> tokens;
  // Only the estimates.
  Memory memory;

  bool on_gpu() const { return machine.gpu.has_value(); }
  // As --device takes it, on any node.
  std::string device_id() const { return machine.gpu ? machine.gpu->uuid : device_name; }
  bool serves() const { return settings.serving.scenario == Scenario::kServer; }

  // Of this rank, before anything is measured.
  Measurements no_measurements() const {
    Measurements measured;
    measured.ranks = {{.rank = placement.rank, .host = machine.host, .device = device_name, .gpu = machine.gpu}};
    return measured;
  }

  Graph graph_for(int batch) const {
    ModelSize sized = size;
    sized.batch = batch;
    return model.build(sized);
  }

  // The batches that a case of this batch has ready, smallest first. A server pads fewer requests to the next.
  std::vector<int> batches_for(int largest) const {
    std::vector<int> batches;
    for (int batch = 1; serves() && batch < largest && !model.only_batch; batch *= 2) batches.push_back(batch);
    batches.push_back(largest);
    return batches;
  }
};

// What a rank works with.
struct RankResources {
  SupervisorChannel& channel;
  // Null unless the case uses collectives.
  std::unique_ptr<MeteredCollectives> peers;
  // Null if it computes nothing, or serves a language model.
  std::unique_ptr<LoadedModel> model;
  // What a language model's server loads.
  Weights weights;
};

}  // namespace gradmark
