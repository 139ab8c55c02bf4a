#include <fmt/format.h>

#include "base/error.h"
#include "base/json/json.h"
#include "base/text/units.h"
#include "cli/commands/commands.h"
#include "cli/commands/models_fit.h"
#include "engines/catalog/catalog.h"
#include "graph/counts.h"
#include "graph/memory.h"
#include "models/catalog.h"
#include "report/document/table.h"
#include "report/terminal/console.h"
#include "tensor/device.h"

namespace gradmark {
namespace {

std::vector<std::string> engines_on_cpu(const Graph& training, const Graph& inference) {
  std::vector<std::string> names;
  for (const EngineInfo& engine : engine_catalog()) {
    if (engine.runs_on(Device()) && !engine.lacks_graph(engine.is_runtime ? inference : training))
      names.emplace_back(engine.name);
  }
  return names;
}

// 8.18 G
std::string with_prefix(double count) {
  int step = 0;
  for (; count >= 999.5 && step < 4; ++step) count /= 1000;
  return fmt::format("{} {}", format_figure(count), " kMGT"[step]);
}

int list_models(const Arguments& arguments) {
  Table table{
      {"model", "parameters", "unit", "FLOPs to infer", "to train", "memory to train", "usual batch", "engines", ""}};
  Json json = Json::array();
  for (const Model& model : all_models()) {
    const Graph graph = model.build(model.usual_size(Mode::kTrain, 1));
    const Graph inference = model.build(model.usual_size(Mode::kInfer, 1));
    const double infer = flop_count(inference, Mode::kInfer) / inference.units;
    const double train = flop_count(graph, Mode::kTrain) / graph.units;
    const MemoryCount memory = memory_count(graph, Mode::kTrain, Precision::kFp32, model.optimizer);
    const auto if_any = [](int size) { return size > 0 ? Json(size) : Json(); };
    const double each = memory.inputs + memory.activations;
    table.rows.push_back({model.name, format_count(parameter_count(graph)), noun_of(model.unit), with_prefix(infer),
                          with_prefix(train), fmt::format("{} + {}", format_bytes(memory.state), format_bytes(each)),
                          format_count(model.usual_batch), join(engines_on_cpu(graph, inference), " "), model.summary});
    json.push_back({{"name", model.name},
                    {"summary", model.summary},
                    {"unit", model.unit},
                    {"parameters", parameter_count(graph)},
                    {"flops_per_sample", {{"infer", infer}, {"train", train}}},
                    {"training_bytes", {{"fixed", memory.state}, {"per_sample", each}}},
                    {"usual_batch", model.usual_batch},
                    {"image_size", if_any(model.image_size)},
                    {"sequence_length", if_any(model.sequence_length)},
                    {"optimizer", model.optimizer.kind},
                    {"engines", engines_on_cpu(graph, inference)}});
  }
  print(arguments.has("json")
            ? to_text(json) + "\n"
            : to_text(table) +
                  "\nFLOPs are per sample or token. Memory is in fp32: weights and optimiser state + activations per "
                  "sample.\nThe engines are those of a CPU. A Hugging Face folder is a model too.\n");
  return 0;
}

int show_models(const Arguments& arguments) {
  if (const auto profile = arguments.get("fit")) return list_what_fits(*profile, arguments);
  for (const Option& option : fit_options()) {
    if (arguments.has(option.name))
      throw InputError(fmt::format("--{} needs --fit", option.name), "add one, such as --fit T4");
  }
  if (!arguments.operands.empty()) throw InputError("a model's name needs --fit", "add one, such as --fit H100");
  return list_models(arguments);
}

}  // namespace

Command models_command() {
  std::vector<Option> options = fit_options();
  options.insert(options.begin(), {"fit", "PROFILE",
                                   "a GPU (T4), MIG profile (2g.10gb), vGPU profile (grid_a100-2-10c) or size (24GB)"});
  options.push_back(json_option());
  return {"models",
          "List the built-in models; or say whether a model fits on a GPU or a slice, and how many it needs.",
          {"[MODEL]"},
          options,
          "models llama-70b --fit H100 --batch 1 --sequence-length 8192 --recompute",
          show_models};
}

}  // namespace gradmark
