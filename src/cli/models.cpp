#include <fmt/format.h>

#include "base/json.h"
#include "base/units.h"
#include "cli/command.h"
#include "graph/counts.h"
#include "models/catalog.h"
#include "report/console.h"
#include "report/table.h"

namespace gradmark {
namespace {

int list_models(const Arguments& arguments) {
  Table table{{"model", "parameters", "GFLOP to infer", "GFLOP to train", "memory to train", "usual batch", ""}};
  Json json = Json::array();
  for (const Model& model : all_models()) {
    const Graph graph = model.build(1, model.image_size);
    const double infer = flop_count(graph, Mode::kInfer);
    const double train = flop_count(graph, Mode::kTrain);
    const MemoryCount memory = memory_count(graph, Mode::kTrain, Precision::kFp32, {});
    const double each = memory.inputs + memory.activations;
    table.rows.push_back({model.name, format_count(parameter_count(graph)), format_figure(infer / 1e9),
                          format_figure(train / 1e9),
                          fmt::format("{} + {}", format_bytes(memory.state), format_bytes(each)),
                          std::to_string(model.usual_batch), model.summary});
    json.push_back({{"name", model.name},
                    {"summary", model.summary},
                    {"unit", model.unit},
                    {"parameters", parameter_count(graph)},
                    {"flops_per_sample", {{"infer", infer}, {"train", train}}},
                    {"training_bytes", {{"fixed", memory.state}, {"per_sample", each}}},
                    {"usual_batch", model.usual_batch},
                    {"image_size", model.image_size}});
  }
  print(arguments.has("json")
            ? to_text(json) + "\n"
            : to_text(table) +
                  "\nFLOPs are for one image. Memory is in fp32: weights and their state + each image of a batch.\n");
  return 0;
}

}  // namespace

Command models_command() { return {"models", "List the built-in models.", {}, {json_option()}, "models", list_models}; }

}  // namespace gradmark
