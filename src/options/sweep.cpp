#include "options/sweep.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/contains.h"
#include "base/error.h"
#include "base/io/files.h"
#include "base/text/values.h"
#include "onnx/file.h"
#include "options/checkpoints.h"
#include "options/model_of.h"
#include "options/serving.h"
#include "options/table.h"
#include "options/variants.h"

namespace gradmark {
namespace {

using Cases = std::vector<PlannedCase>;

constexpr size_t kMostCases = 10'000;

Cases multiply(const Cases& cases, const CaseOption& option, const std::string& text) {
  const std::vector<std::string> values = values_in(text, option.option().takes_list());
  check_count(cases.size() * values.size());
  const std::string key = option.key();
  Cases product;
  for (const PlannedCase& planned : cases) {
    // In a list of models it is left to those that it suits. No model runs on other data than was named.
    if (const auto reason = option.why_refused(planned.settings); reason && text != "synthetic") {
      if (key == "data" || std::ranges::all_of(cases, [&](const PlannedCase& other) {
            return option.why_refused(other.settings).has_value();
          }))
        throw InputError(fmt::format("--{} does not apply: {}", option.name, *reason), "leave it out");
      product.push_back(planned);
      continue;
    }
    for (const std::string& value : values) {
      product.push_back(planned);
      option.field.parse(product.back().settings, "--" + option.name, value);
      product.back().requested[key] = value;
    }
  }
  return product;
}

Cases first_cases(Mode mode, const Arguments& arguments) {
  if (mode == Mode::kProbe) return {{{.mode = mode, .engine = std::nullopt}}};
  Cases cases;
  for (const std::string& operand : values_in(arguments.operands.at(0), /*is_list=*/true)) {
    if (mode == Mode::kData) {
      cases.push_back({{.mode = mode, .engine = std::nullopt}, {{"data", operand}}});
      cases.back().settings.input.data = operand;
    } else if (const auto url = arguments.get("endpoint")) {
      if (operand.empty()) throw InputError("MODEL is empty", "give the name that the endpoint serves");
      cases.push_back({{.mode = mode, .model = operand, .engine = std::nullopt, .endpoint = {.url = url}}});
    } else {
      if (mode != Mode::kInfer && is_onnx_file(operand))
        throw InputError("an ONNX file cannot be trained", "use `gradmark infer`");
      if (model_name(operand) == "llama" && !arguments.has("config"))
        throw InputError("`llama` needs a shape",
                         "add --config config.json; or name a Hugging Face folder, llama-135m, llama-1b, llama-8b, "
                         "llama-70b or llama-405b");
      cases.push_back({{.mode = mode, .model = model_name(operand)}, {{"engine", kAutoEngine}, {"batch", "auto"}}});
      if (mode == Mode::kCheckpoint)
        cases.back() = {{.mode = mode, .model = model_name(operand), .engine = std::nullopt}};
    }
  }
  return cases;
}

void check_batches_and_learning(const Arguments& arguments, const Cases& cases) {
  const auto any = [&](const auto& holds) { return std::ranges::any_of(cases, holds, &PlannedCase::settings); };
  if (any([](const Case& c) {
        return c.serving.concurrency && c.serving.concurrency != c.batch && !asks_for_server(c);
      }))
    throw InputError("--concurrency is the batch of a model that generates", "drop --batch");
  if (!any([](const Case& c) { return c.serving.scenario != Scenario::kSingleStream || c.batch.value_or(1) == 1; }))
    throw InputError("single-stream sends one request at a time", "drop --batch and --concurrency");
  if (any([](const Case& c) {
        return c.training.until_accuracy && (c.length.warmup > 0 || c.emulate || c.exchange.sync == Sync::kNone);
      }))
    throw InputError("--until-accuracy times all of one model's learning", "drop --warmup, --emulate and --sync none");
  if (any([](const Case& c) { return c.training.until_accuracy && c.exchange.shard > Shard::kNone; }))
    throw InputError("--until-accuracy scores the whole model on each rank", "drop --shard");
  if (any([](const Case& c) { return c.training.training_accuracy && c.training.accumulate > 1; }))
    throw InputError("--training-accuracy scores steps of one batch", "drop --accumulate");
  if (arguments.has("save") && cases.size() > 1)
    throw InputError("--save names one file, and there are several cases", "give no lists");
}

void check_combination(Mode mode, const Arguments& arguments, const Cases& cases) {
  const auto any = [&](const auto& holds) { return std::ranges::any_of(cases, holds, &PlannedCase::settings); };
  if (lengths_given(arguments) > 1) {
    throw InputError(fmt::format("--steps, --duration and {} each set the length of a run",
                                 arguments.has("requests") ? "--requests" : "--epochs"),
                     "give one of them");
  }
  for (const auto& [name, values] : arguments.options) {
    const CaseOption* option = find_option(name);
    if (option != nullptr && option->needs_real_data() && mode != Mode::kCheckpoint &&
        !any([](const Case& c) { return c.reads_data(); })) {
      throw InputError(fmt::format("--{} needs real data, and this run's is synthetic", name),
                       "add --data sample, or --data PATH");
    }
  }
  if (any([](const Case& c) { return !c.reads_data() && (c.length.epochs || c.mode == Mode::kData); })) {
    throw InputError(mode == Mode::kData ? "`data bench` needs real data" : "synthetic data has no epochs",
                     mode == Mode::kData ? "give sample, or a path" : "use --steps, or add --data sample");
  }
  if (any([](const Case& c) { return c.input.no_decode && c.computes(); })) {
    throw InputError("a model cannot run on images that are not decoded",
                     "add --emulate IMAGES_PER_SECOND, or use `gradmark data bench`");
  }
  if (any([](const Case& c) { return c.emulate && c.batch_rule == BatchRule::kMax; })) {
    throw InputError("an emulated accelerator has no largest batch", "give --batch a number");
  }
  if (any([](const Case& c) { return c.input.direct_io && c.input.cache == Cache::kWarm; })) {
    throw InputError("--direct-io reads past the page cache, so it cannot be warm", "drop one of the two");
  }
  if (any([](const Case& c) { return c.mode == Mode::kProbe && c.exchange.sync && c.exchange.sync != Sync::kAlways; }))
    throw InputError("`probe` takes only --sync always", "drop --sync");
  if (any([](const Case& c) { return c.searches_ranks && (!c.emulate || !c.reads_data()); }))
    throw InputError("--ranks max finds how many emulated accelerators the storage can feed",
                     "add --emulate h100 --data PATH");
  if (arguments.has("pairs") && arguments.has("operation"))
    throw InputError("--pairs times sends and receives, and no other --operation", "run the two one after the other");
  if (arguments.has("project-bandwidth") && !arguments.has("project"))
    throw InputError("--project-bandwidth needs --project", "add --project RANKS");
}

void drop_what_does_not_apply(Case& c) {
  for (const CaseOption& option : case_options()) {
    for (const Rule& rule : option.rules) {
      if (rule.effect == Rule::Effect::kClear && rule.why_not(c)) option.field.clear(c);
    }
  }
  if (c.training.until_accuracy) c.length.warmup = 0;
}

void add_baselines(Cases& cases, const std::string& path) {
  for (PlannedCase planned : Cases(cases)) {
    if (!planned.settings.reads_data()) continue;
    planned.settings.input.data = planned.requested["data"] = path;
    planned.settings.input.cache = Cache::kWarm;
    planned.settings.input.direct_io = false;
    planned.settings.input.baseline = true;
    planned.requested["cache"] = "warm";
    planned.requested.erase("direct_io");
    cases.push_back(std::move(planned));
  }
}

}  // namespace

int64_t lengths_given(const Arguments& arguments) {
  return std::ranges::count_if(case_options(),
                               [&](const CaseOption& row) { return row.has(kSetsLength) && arguments.has(row.name); });
}

std::vector<std::string> values_in(const std::string& text, bool is_list) {
  std::error_code ignored;

  if (!is_list || fs::exists(text, ignored)) return {text};
  std::vector<std::string> values = split(text, ',');
  for (std::string& value : values) value = std::string(trim(value));
  return values;
}

void check_count(size_t count) {
  if (count > kMostCases) throw InputError("that makes more than 10,000 cases", "shorten the lists, or lower --repeat");
}

std::vector<Option> planning_options(Mode mode) {
  constexpr Modes kOfModels = bit_of(Mode::kTrain) | bit_of(Mode::kInfer);
  const Modes accepted = (bit_of(mode) & kOfModels) != 0 ? kOfModels : bit_of(mode);
  std::vector<Option> options;
  for (const CaseOption& row : case_options()) {
    if ((row.modes & accepted) != 0) options.emplace_back(row.option()).hidden = (row.modes & bit_of(mode)) == 0;
  }
  return options;
}

std::vector<Option> model_options() {
  std::vector<Option> options = planning_options(Mode::kTrain);
  for (Option& option : options) option.hidden = false;
  return options;
}

std::vector<Option> suite_case_options() {
  std::vector<Option> options;
  for (const CaseOption& row : case_options()) {
    if ((row.modes & ~bit_of(Mode::kData)) != 0) options.push_back(row.option());
  }
  return options;
}

Cases plan_cases(Mode mode, const Arguments& arguments) {
  Cases cases = first_cases(mode, arguments);
  for (const CaseOption& option : case_options()) {
    if (const auto text = arguments.get(option.name); text && option.field.parse)
      cases = multiply(cases, option, *text);
  }
  check_combination(mode, arguments, cases);
  check_batches_and_learning(arguments, cases);
  for (PlannedCase& planned : cases) resolve_scenario(planned.settings);
  check_serving(arguments, cases);
  plan_checkpoints(arguments, cases);
  for (PlannedCase& planned : cases) drop_what_does_not_apply(planned.settings);
  if (const auto path = arguments.get("baseline-data")) add_baselines(cases, *path);
  apply_system_options(arguments, cases);

  // Whole sweeps one after another, so that a slow spell of the machine does not fall on one case's repeats.
  const int repeats = int_option(arguments, "repeat", 1, kMostCases).value_or(1);
  check_count(cases.size() * repeats);
  Cases repeated;
  for (int repeat = 1; repeat <= repeats; ++repeat) {
    for (PlannedCase planned : cases) {
      planned.settings.repeat = repeat;
      if (repeats > 1) planned.requested["repeat"] = std::to_string(repeats);
      repeated.push_back(std::move(planned));
    }
  }
  return repeated;
}

std::string plan_text(Mode mode, const Arguments& arguments) {
  std::vector<std::string> words{name_of(mode)};
  words.insert(words.end(), arguments.operands.begin(), arguments.operands.end());
  for (const Option& option : planning_options(mode)) {
    for (const std::string& text : arguments.all(option.name)) {
      words.push_back("--" + option.name);
      if (!option.value.empty()) words.push_back(shell_quoted(text));
    }
  }
  return join(words, " ");
}

void resolve_exchange(Case& settings) {
  if (settings.ranks == 1) {
    settings.exchange.operation.reset();
    settings.exchange.pairs = false;
  }
  if (settings.exchange.sync == Sync::kAlways && settings.uses_collectives()) return;
  if (settings.ranks > 1 && settings.mode == Mode::kTrain) {
    settings.exchange.sync = settings.exchange.sync.value_or(Sync::kAllReduce);
  } else {
    settings.exchange.sync.reset();
  }
  if (!settings.uses_collectives()) {
    settings.exchange.collectives.reset();
    settings.exchange.gradient_precision.reset();
    settings.exchange.shard.reset();
  }
}

}  // namespace gradmark
