#include "cli/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "cli/case_options.h"
#include "cli/system_options.h"
#include "cli/values.h"
#include "models/catalog.h"

namespace gradmark {
namespace {

using Cases = std::vector<PlannedCase>;

constexpr size_t kMostCases = 10'000;

bool applies_to(Mode mode, const std::string& name) {
  const auto among = [&](std::initializer_list<std::string_view> names) { return std::ranges::count(names, name) > 0; };
  if (mode == Mode::kProbe) return among({"device", "threads", "isa", "ranks", "collectives", "timeout", "label"});
  return mode != Mode::kData ||
         !among({"engine", "isa", "precision", "weights", "optimizer", "learning-rate", "weight-decay", "emulate",
                 "profile", "sync", "collectives", "gradient-precision", "project", "project-bandwidth"});
}

std::vector<std::string> values_in(const std::string& text, bool is_list) {
  std::error_code ignored;
  // A path may have a comma in it.
  if (!is_list || fs::exists(text, ignored)) return {text};
  std::vector<std::string> values = split(text, ',');
  for (std::string& value : values) value = std::string(trim(value));
  return values;
}

void check_count(size_t count) {
  if (count > kMostCases) throw InputError("that makes more than 10,000 cases", "shorten the lists, or lower --repeat");
}

Cases multiply(const Cases& cases, const CaseOption& option, const std::string& text) {
  const std::vector<std::string> values = values_in(text, option.option.value.ends_with(",..."));
  check_count(cases.size() * values.size());
  std::string key = option.option.name;
  std::ranges::replace(key, '-', '_');
  Cases product;
  for (const PlannedCase& planned : cases) {
    for (const std::string& value : values) {
      product.push_back(planned);
      option.apply(product.back().settings, "--" + option.option.name, value);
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
      cases.push_back({{.mode = mode, .engine = std::nullopt, .data = operand}, {{"data", operand}}});
    } else {
      cases.push_back({{.mode = mode, .model = find_model(operand).name}, {{"engine", "auto"}, {"batch", "auto"}}});
    }
  }
  return cases;
}

void check_combination(Mode mode, const Arguments& arguments, const Cases& cases) {
  const auto any = [&](const auto& holds) { return std::ranges::any_of(cases, holds, &PlannedCase::settings); };
  if (std::ranges::count_if(std::array{"steps", "duration", "epochs"},
                            [&](const char* name) { return arguments.has(name); }) > 1) {
    throw InputError("--steps, --duration and --epochs each set the length of a run", "give one of them");
  }
  for (const char* name : {"cache", "split", "label-offset", "read-threads", "decode-threads", "direct-io", "no-decode",
                           "skip-damaged", "baseline-data", "emulate"}) {
    if (arguments.has(name) && !any([](const Case& c) { return c.reads_data(); })) {
      throw InputError(fmt::format("--{} needs real data, and this run's is synthetic", name),
                       "add --data sample, or --data PATH");
    }
  }
  if (any([](const Case& c) { return !c.reads_data() && (c.epochs || c.mode == Mode::kData); })) {
    throw InputError(mode == Mode::kData ? "`data bench` needs real data" : "synthetic data has no epochs",
                     mode == Mode::kData ? "give sample, or a path" : "use --steps, or add --data sample");
  }
  if (any([](const Case& c) { return c.no_decode && c.computes(); })) {
    throw InputError("a model cannot run on images that are not decoded",
                     "add --emulate IMAGES_PER_SECOND, or use `gradmark data bench`");
  }
  if (any([](const Case& c) { return c.emulate && c.batch_rule == BatchRule::kMax; })) {
    throw InputError("an emulated accelerator has no largest batch", "give --batch a number");
  }
  if (any([](const Case& c) { return c.direct_io && c.cache == Cache::kWarm; })) {
    throw InputError("--direct-io reads past the page cache, so it cannot be warm", "drop one of the two");
  }
  if (arguments.has("project-bandwidth") && !arguments.has("project"))
    throw InputError("--project-bandwidth needs --project", "add --project RANKS");
}

// What has no meaning for a case is cleared, so that a result shows only what counted, and equal cases run once.
void drop_what_does_not_apply(Case& c) {
  if (!c.reads_data()) {
    c.split.reset();
    c.label_offset.reset();
    c.cache.reset();
    c.read_threads.reset();
    c.decode_threads.reset();
    c.direct_io = c.skip_damaged = c.no_decode = false;
  }
  if (!c.computes()) {
    c.engine.reset();
    c.precision.reset();
    if (c.mode != Mode::kProbe) c.isa.reset();
    c.profile = false;
    c.weights.reset();
  }
  if (!c.computes() || c.mode != Mode::kTrain) {
    c.optimizer.reset();
    c.learning_rate.reset();
    c.weight_decay.reset();
  }
}

void add_baselines(Cases& cases, const std::string& path) {
  for (PlannedCase planned : Cases(cases)) {
    if (!planned.settings.reads_data()) continue;
    planned.settings.data = planned.requested["data"] = path;
    planned.settings.cache = Cache::kWarm;
    planned.settings.direct_io = false;
    planned.settings.baseline = true;
    planned.requested["cache"] = "warm";
    planned.requested.erase("direct_io");
    cases.push_back(std::move(planned));
  }
}

}  // namespace

std::vector<Option> planning_options(Mode mode) {
  std::vector<Option> options;
  for (const CaseOption& entry : case_options()) {
    if (applies_to(mode, entry.option.name) && (mode != Mode::kData || entry.option.name != "data"))
      options.push_back(entry.option);
  }
  if (mode != Mode::kProbe)
    options.push_back({"baseline-data", "PATH", "also run on this local copy, warm, and print the ratio", "Input"});
  for (Option& option : system_options()) options.push_back(std::move(option));
  options.push_back({"repeat", "N", "run the whole sweep this many times", "How long"});
  return options;
}

Cases plan_cases(Mode mode, const Arguments& arguments) {
  Cases cases = first_cases(mode, arguments);
  for (const CaseOption& option : case_options()) {
    if (const auto text = arguments.get(option.option.name)) cases = multiply(cases, option, *text);
  }
  check_combination(mode, arguments, cases);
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

}  // namespace gradmark
