#include "cli/commands/models_fit.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "graph/memory.h"
#include "machine/data_sheets.h"
#include "models/catalog.h"
#include "onnx/file.h"
#include "options/model_of.h"
#include "options/sweep.h"
#include "options/table.h"
#include "report/document/table.h"
#include "report/terminal/console.h"

namespace gradmark {
namespace {

// The estimate is not good enough to say more within this share of the memory.
constexpr double kFitMargin = 0.1;
constexpr int kMostGpus = 1 << 14;

// One model in one mode, on GPUs with so much memory each.
class Fit {
 public:
  Fit(const Model& model, const Case& settings, double usable)
      : model_(&model),
        settings_(settings),
        usable_(usable),
        batch_(settings.batch.value_or(model.usual_batch)),
        graph_(graph_at(batch_)),
        bytes_(needed(graph_, settings.strategy())) {}

  std::vector<std::string> cells() const {
    std::string verdict = bytes_ <= usable_ ? "yes" : "no";
    if (std::abs(bytes_ / usable_ - 1) < kFitMargin) verdict = "too close to say";
    return {format_bytes(bytes_), verdict, format_count(largest_batch())};
  }

  Json json() const {
    Json json{{"estimated_bytes", bytes_}, {"fits", bytes_ <= usable_}, {"largest_batch", largest_batch()}};
    if (settings_.mode == Mode::kTrain) {
      json["gpus_needed"] = gpus_needed();
    } else {
      json["kv_cache_bytes"] = kv_cache();
    }
    return json;
  }

  // The fewest that leave the margin free: with --shard if that is given, and else with the sharding that needs fewest.
  std::optional<int> gpus_needed() const {
    const auto fits = [&](int ranks) {
      Strategy strategy = settings_.strategy();
      strategy.shard = ranks == 1 ? Shard::kNone : settings_.exchange.shard.value_or(Shard::kFull);
      strategy.ranks = ranks;
      return needed(graph_, strategy) <= (1 - kFitMargin) * usable_;
    };
    if (fits(1)) return 1;
    if (graph_.handwritten() != nullptr || !fits(kMostGpus)) return std::nullopt;
    int enough = kMostGpus;
    for (int too_few = 1; enough - too_few > 1;) {
      const int middle = (too_few + enough) / 2;
      (fits(middle) ? enough : too_few) = middle;
    }
    return enough;
  }

  std::optional<double> kv_cache() const {
    if (graph_.new_tokens == 0) return std::nullopt;
    return memory_count(graph_, Mode::kInfer, precision(), model_->optimizer).kv_cache;
  }

 private:
  Precision precision() const { return settings_.precision.value_or(Precision::kAmp); }

  Graph graph_at(int batch) const {
    ModelSize size = size_for(*model_, settings_);
    size.batch = batch;
    return model_->build(size);
  }

  double needed(const Graph& graph, const Strategy& strategy) const {
    return gpu_memory_estimate(graph, settings_.mode, precision(), model_->optimizer,
                               graph.handwritten() != nullptr ? Strategy() : strategy);
  }

  int64_t largest_batch() const {
    const double one = needed(graph_at(1), settings_.strategy());
    return static_cast<int64_t>(std::max(0.0, 1 + (usable_ - one) / (needed(graph_at(2), settings_.strategy()) - one)));
  }

  const Model* model_;
  Case settings_;
  double usable_;
  int batch_;
  Graph graph_;
  double bytes_;
};

// With those of the options that apply to it.
Case case_to_fit(const std::string& name, Mode mode, const Arguments& arguments) {
  Case settings{.mode = mode, .model = name};
  for (const Option& option : fit_options()) {
    const CaseOption& row = *find_option(option.name);
    if (const auto text = arguments.get(option.name); text && !row.why_refused(settings))
      row.field.parse(settings, "--" + option.name, *text);
  }
  if (settings.precision == Precision::kInt8)
    throw InputError("--fit has no estimate for int8", "fp16 gives an upper bound");
  return settings;
}

std::string how_gpus_are_counted(const Arguments& arguments) {
  return fmt::format(
      "Sizes are for each GPU. \"GPUs needed\" is the fewest that train at that batch with --shard {}, and keep a "
      "tenth of their memory free. Where none fit, try a smaller --batch or --recompute.\nThese are estimates. On the "
      "device itself, --batch max finds out.\n",
      printable(arguments.get("shard").value_or("full")));
}

}  // namespace

std::vector<Option> fit_options() {
  constexpr const char* kWithFit = "With --fit";
  return {{"batch", "N", "batch size per GPU (default: each model's usual one)", kWithFit},
          {"precision", "NAME", "fp32, tf32, bf16, fp16, fp8 or amp (default)", kWithFit},
          {"sequence-length", "N", "tokens, frames or audio samples (default: the model's)", kWithFit},
          {"prompt-tokens", "N", "input length in generation (default: 128)", kWithFit},
          {"new-tokens", "N", "output length in generation (default: 64)", kWithFit},
          {"lora", "RANK", "fine-tune language models with LoRA adapters of this rank", kWithFit},
          {"ranks", "N", "the number of GPUs that --shard divides training among", kWithFit},
          {"shard", "WHAT", "what is sharded: none, optimizer (ZeRO-1) or full (FSDP)", kWithFit},
          {"accumulate", "N", "gradient accumulation: micro-batches per optimiser step", kWithFit},
          {"recompute", "", "activation checkpointing", kWithFit}};
}

int list_what_fits(const std::string& profile, const Arguments& arguments) {
  const double usable = usable_memory_of(profile);
  std::vector<std::string> names;
  for (const std::string& operand : arguments.operands)
    std::ranges::transform(values_in(operand, /*is_list=*/true), std::back_inserter(names), model_name);
  if (names.empty()) std::ranges::transform(all_models(), std::back_inserter(names), &Model::name);

  Table table{{"model", "batch", "to train", "fits", "largest batch", "GPUs needed", "to infer", "fits",
               "largest batch", "KV cache"}};
  Json json = Json::array();
  std::string too_long;
  Precision precision = Precision::kAmp;
  for (const std::string& name : names) {
    if (name == "llama" || is_onnx_file(name))
      throw InputError("--fit has no estimate for " + name, "give a built-in model, or a Hugging Face folder");
    const Case training = case_to_fit(name, Mode::kTrain, arguments);
    const Case inference = case_to_fit(name, Mode::kInfer, arguments);
    const Model model = model_of(training);
    const auto is_too_long = [&](const Case& settings) {
      const ModelSize size = size_for(model, settings);
      return size.sequence_length + size.new_tokens > model.longest_sequence;
    };
    if (arguments.operands.empty() && (is_too_long(training) || is_too_long(inference))) {
      too_long += (too_long.empty() ? "" : ", ") + name;
      continue;
    }
    precision = training.precision.value_or(precision);
    const int batch = training.batch.value_or(model.usual_batch);
    const Fit trained(model, training, usable);
    const Fit served(model, inference, usable);
    const auto gpus = trained.gpus_needed();
    const auto cache = served.kv_cache();
    std::vector<std::string>& row = table.rows.emplace_back(std::vector{name, std::to_string(batch)});
    std::ranges::move(trained.cells(), std::back_inserter(row));
    row.push_back(gpus ? format_count(*gpus) : "none fit");
    std::ranges::move(served.cells(), std::back_inserter(row));
    row.push_back(cache ? format_bytes(*cache) : "");
    json.push_back({{"name", name},
                    {"batch", batch},
                    {"precision", precision},
                    {"usable_bytes", usable},
                    {"train", trained.json()},
                    {"infer", served.json()}});
  }
  if (!too_long.empty())
    print_message("note", "these models cannot take sequences that long, and are left out: " + too_long, "");
  print(arguments.has("json")
            ? to_text(json) + "\n"
            : fmt::format("{} gives a program about {}. In {}:\n\n{}\n{}", printable(profile), format_bytes(usable),
                          precision, to_text(table), how_gpus_are_counted(arguments)));
  return 0;
}

}  // namespace gradmark
