#include <fmt/format.h>

#include <cmath>

#include "base/error.h"
#include "base/json/json.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "cli/commands/commands.h"
#include "engines/catalog/catalog.h"
#include "graph/counts.h"
#include "graph/memory.h"
#include "machine/data_sheets.h"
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
                  "\nFLOPs are for one of the unit. Memory is in fp32: weights and their state + each sample of a "
                  "batch.\n"
                  "The engines are those of a CPU. `llama --config config.json` takes any other Llama's shape.\n");
  return 0;
}

int list_what_fits(const std::string& profile, const Arguments& arguments) {
  // The estimate is not good enough to say more within this share of the memory.
  constexpr double kMargin = 0.1;
  const double usable = usable_memory_of(profile);
  const auto given_batch = int_option(arguments, "batch", 1, 1 << 24);
  const auto lora = int_option(arguments, "lora", 1, 4096);
  const auto precision = parse_name<Precision>("precision", arguments.get("precision").value_or("amp"));
  if (precision == Precision::kInt8) throw InputError("--fit has no estimate for int8", "fp16 gives an upper bound");
  Table table{{"model", "batch", "to train", "fits", "largest batch", "to infer", "fits", "largest batch"}};
  Json json = Json::array();
  for (const Model& model : all_models()) {
    const int batch = given_batch.value_or(model.usual_batch);
    table.rows.push_back({model.name, std::to_string(batch)});
    json.push_back({{"name", model.name}, {"batch", batch}, {"precision", precision}, {"usable_bytes", usable}});
    for (const Mode mode : {Mode::kTrain, Mode::kInfer}) {
      const auto needed = [&](int size) {
        ModelSize sized = model.usual_size(mode, size);
        if (model.is_language_model && mode == Mode::kTrain) sized.lora_rank = lora.value_or(0);
        return gpu_memory_estimate(model.build(sized), mode, precision, model.optimizer);
      };
      const double bytes = needed(batch);
      const auto largest = static_cast<int64_t>(std::max(0.0, 1 + (usable - needed(1)) / (needed(2) - needed(1))));
      std::string verdict = bytes <= usable ? "yes" : "no";
      if (std::abs(bytes / usable - 1) < kMargin) verdict = "too close to say";
      table.rows.back().insert(table.rows.back().end(), {format_bytes(bytes), verdict, format_count(largest)});
      json.back()[name_of(mode)] = {{"estimated_bytes", bytes}, {"fits", bytes <= usable}, {"largest_batch", largest}};
    }
  }
  print(arguments.has("json") ? to_text(json) + "\n"
                              : fmt::format("{} gives a program about {}. In {}:\n\n{}\nThese are estimates. On the "
                                            "device itself, --batch max finds out.\n",
                                            printable(profile), format_bytes(usable), precision, to_text(table)));
  return 0;
}

int show_models(const Arguments& arguments) {
  if (const auto profile = arguments.get("fit")) return list_what_fits(*profile, arguments);
  if (arguments.has("batch") || arguments.has("precision") || arguments.has("lora"))
    throw InputError("--batch, --precision and --lora need --fit", "add one, such as --fit T4");
  return list_models(arguments);
}

}  // namespace

Command models_command() {
  return {"models",
          "List the built-in models, or which of them fit on a GPU or a slice.",
          {},
          {{"fit", "PROFILE", "a GPU (T4), MIG profile (2g.10gb), vGPU profile (grid_a100-2-10c) or size (24GB)"},
           {"batch", "N", "with --fit (default: each model's usual one)"},
           {"precision", "NAME", "with --fit: fp32, tf32, bf16, fp16 or amp (default)"},
           {"lora", "RANK", "with --fit: train gpt2 and llama through adapters"},
           json_option()},
          "models --fit 2g.10gb --batch 256 --precision fp16",
          show_models};
}

}  // namespace gradmark
