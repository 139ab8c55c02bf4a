#include "options/suites/suite_plan.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/contains.h"
#include "base/error.h"
#include "base/math/random.h"
#include "options/model_of.h"
#include "options/sweep.h"
#include "options/table.h"

namespace gradmark {
namespace {

// Only a key that is given again is replaced.
std::vector<std::string> merged_tags(std::vector<std::string> tags, const std::vector<std::string>& later) {
  for (const std::string& tag : later) {
    const std::string start = tag.substr(0, tag.find('=')) + "=";
    std::erase_if(tags, [&](const std::string& old) { return old.starts_with(start); });
  }
  tags.insert(tags.end(), later.begin(), later.end());
  return tags;
}

// Each layer's length, and its way to give the batch or the load, replace those of the layers below.
void lay_over(SuiteOptions& options, const SuiteOptions& layer) {
  for (const auto& [name, values] : layer) {
    if (name == "rate" || name == "concurrency") options.erase(name == "rate" ? "concurrency" : "rate");
    if (name == "batch" || name == "concurrency") options.erase(name == "batch" ? "concurrency" : "batch");
    if (!find_option(name)->has(kSetsLength)) continue;
    std::erase_if(options, [](const auto& other) { return find_option(other.first)->has(kSetsLength); });
  }
  for (const auto& [name, values] : layer) options[name] = name == "tag" ? merged_tags(options[name], values) : values;
}

bool is_for_mode(const std::string& name, Mode mode) {
  constexpr Modes kOfModels = bit_of(Mode::kTrain) | bit_of(Mode::kInfer);
  return (find_option(name)->modes & ((bit_of(mode) & kOfModels) != 0 ? kOfModels : bit_of(mode))) != 0;
}

std::string unit_of(const Case& settings) {
  if (settings.mode == Mode::kCheckpoint) return "B/s";
  if (settings.mode != Mode::kProbe) return settings.endpoint.url ? "tokens/s" : model_like(settings).unit;
  const bool has_peers = settings.ranks ? settings.ranks > 1 : settings.exchange.operation || settings.exchange.pairs;
  return has_peers ? "B/s" : "FLOP/s";
}

// Whether an option that is given for many cases means something for this one.
bool suits(const std::string& name, const Case& kind, const SuiteOptions& all) {
  if (!is_for_mode(name, kind.mode)) return false;
  if (kind.mode == Mode::kProbe || kind.mode == Mode::kCheckpoint) return !find_option(name)->why_refused(kind);
  const auto only = [&](const char* option, std::string_view value) {
    return all.contains(option) &&
           std::ranges::all_of(all.at(option), [&](const std::string& one) { return one == value; });
  };
  const auto why_not = [&](const std::string& option) { return find_option(option)->why_refused(kind); };
  const bool serves = all.contains("scenario") && !why_not("scenario") && contains(all.at("scenario"), "server");
  const bool has_data = all.contains("data") && !only("data", "synthetic") && !why_not("data") && !serves;
  if (why_not(name) || ((find_option(name)->needs_real_data() || name == "epochs") && !has_data)) return false;
  if (name == "latency-limit") return serves && !model_like(kind).is_language_model;
  if (name == "data" || name == "profile") return !serves;
  if (name == "batch" || name == "concurrency") return kind.mode == Mode::kTrain || !only("scenario", "single-stream");
  return name != "warmup" || !all.contains("until-accuracy");
}

std::string key_of(const Case& settings) {
  uint64_t key = 0;
  const Json json = settings;
  for (const auto& [name, value] : json.items()) {
    if (!value.is_null() && value != false && name != "tags") key = digest_of(name + to_text(value, -1), key);
  }
  return fmt::format("{:016x}", key);
}

// Equal for cases that a score counts as one: on any system, in any repeat and of any length.
std::string scored_key_of(Case c) {
  c.device = "";
  c.system = {.price = c.system.price};
  c.threads.reset();
  c.repeat = 1;
  c.length.steps.reset();
  c.length.requests.reset();
  c.length.warmup.reset();
  c.length.duration.reset();
  c.length.timeout.reset();
  resolve_exchange(c);
  return key_of(c);
}

class SuitePlanner {
 public:
  SuitePlanner(const Suite& suite, const Arguments& arguments) : suite_(&suite), only_(arguments.get("only")) {
    for (const Option& option : options_) {
      if (!arguments.has(option.name)) continue;
      overrides_[option.name] =
          option.takes_list() ? values_in(arguments.all(option.name)[0], true) : arguments.all(option.name);
    }
  }

  std::vector<PlannedCase> plan() {
    for (const SuiteEntry& entry : suite_->entries) {
      for (const std::string& model : entry.models) {
        const Case kind = kind_of(entry, model);
        if (!is_chosen(entry, kind)) continue;
        try {
          for (PlannedCase& planned : cases_of(entry, kind)) cases_.push_back(placed(std::move(planned), entry, kind));
          check_count(cases_.size());
        } catch (const InputError& error) {
          throw InputError(fmt::format("{}, line {}: {}", suite_->source, entry.line, error.what()), error.remedy());
        }
      }
    }
    if (cases_.empty() && needs_a_place_) throw InputError("checkpoints need a place to write to", "add --to FOLDER");
    if (cases_.empty()) {
      throw InputError(fmt::format("--only {} matches no case of {}", only_.value_or(""), suite_->source),
                       "--dry-run lists the cases");
    }
    for (const auto& [name, values] : overrides_) {
      if (!used_.contains(name))
        throw InputError(fmt::format("--{} applies to no case that would run", name), "leave it out");
    }
    add_scored_plan();
    std::ranges::stable_sort(cases_, {}, [](const PlannedCase& planned) { return planned.settings.repeat; });
    return std::move(cases_);
  }

 private:
  // As much of a case as tells which options suit it.
  Case kind_of(const SuiteEntry& entry, const std::string& model) const {
    Case kind{.mode = entry.mode.value_or(Mode::kTrain)};
    for (const SuiteOptions* layer : {&suite_->defaults.options, &entry.options, &overrides_}) {
      if (kind.mode == Mode::kInfer && layer->contains("endpoint")) kind.endpoint.url = layer->at("endpoint").at(0);
    }
    kind.model = kind.endpoint.url || kind.mode == Mode::kProbe ? model : model_name(model);
    return kind;
  }

  static std::string title_for(const SuiteEntry& entry, const Case& kind) {
    return entry.name.value_or(std::string(trim(fmt::format("{} {}", kind.mode, kind.model.value_or("")))));
  }

  bool is_chosen(const SuiteEntry& entry, const Case& kind) const {
    return !only_ ||
           std::ranges::any_of(std::array{title_for(entry, kind), title_for({}, kind), kind.model.value_or("")},
                               [&](const std::string& name) { return is_chosen_by(*only_, name); });
  }

  SuiteOptions options_for(const SuiteEntry& entry, const Case& kind) {
    const std::array layers{&suite_->defaults.options, &entry.options, &std::as_const(overrides_)};
    SuiteOptions all;
    for (const SuiteOptions* layer : layers) lay_over(all, *layer);
    SuiteOptions options;
    for (const SuiteOptions* layer : layers) {
      SuiteOptions kept = *layer;
      // A case's own option that suits none of its models is a mistake, which planning will name.
      std::erase_if(kept, [&](const auto& option) {
        const bool must_stay = layer == &entry.options && !overrides_.contains("data") &&
                               std::ranges::none_of(entry.models, [&](const std::string& model) {
                                 return suits(option.first, kind_of(entry, model), all);
                               });
        return !must_stay && !suits(option.first, kind, all);
      });
      lay_over(options, kept);
      for (const auto& [name, values] : kept) {
        if (layer == &overrides_) used_.insert(name);
      }
    }
    return options;
  }

  static void add_probed(const std::string& probed, SuiteOptions& options) {
    if (probed.empty()) return;
    options.erase("operation");
    options.erase("pairs");
    if (probed == kProbePeaks) {
      options["ranks"] = {"1"};
    } else {
      options[probed == kPairs ? "pairs" : "operation"] = {probed == kPairs ? "true" : probed};
    }
  }

  std::vector<PlannedCase> cases_of(const SuiteEntry& entry, const Case& kind) {
    SuiteOptions options = options_for(entry, kind);
    for (const auto& [name, values] : options) {
      if (!is_for_mode(name, kind.mode))
        throw InputError(fmt::format("`{}` does not apply to `{}`", name, kind.mode), "leave it out");
    }
    // A built-in suite cannot know where to write, and its other cases do not need that.
    if (kind.mode == Mode::kCheckpoint && !options.contains("to") && !names_a_suite_file(suite_->source)) {
      needs_a_place_ = true;
      return {};
    }
    if (kind.mode == Mode::kProbe) add_probed(kind.model.value_or(""), options);
    double count = 1;
    for (const auto& [name, values] : options) {
      if (name == "tag") continue;
      count *= name == "repeat" ? parse_number<double>(values.back()).value_or(1)
                                : static_cast<double>(std::max<size_t>(1, values.size()));
    }
    check_count(cases_.size() + static_cast<size_t>(std::min(count, 1e9)));

    // Options that take no list on the command line take one here.
    std::vector<Arguments> commands{{.operands = {kind.model.value_or("")}}};
    for (const auto& [name, values] : options) {
      if (values.empty()) continue;
      const Option& option = *std::ranges::find(options_, name, &Option::name);
      std::vector<std::vector<std::string>> choices{values};
      if (option.takes_list() && std::ranges::count(join(values, ""), ',') == 0) {
        choices = {{join(values, ",")}};
      } else if (!option.repeats) {
        choices.clear();
        for (const std::string& value : values) choices.push_back({value});
      }
      for (const Arguments& command : std::exchange(commands, {})) {
        for (const auto& choice : choices) commands.emplace_back(command).options[name] = choice;
      }
    }
    std::vector<PlannedCase> cases;
    for (const Arguments& command : commands) {
      std::ranges::move(plan_cases(kind.mode, command), std::back_inserter(cases));
      check_count(cases.size());
    }
    return cases;
  }

  // Tells each case what the score needs, which includes the cases that --only has left out.
  void add_scored_plan() {
    // Set aside, so that they do not count twice towards the limit.
    std::vector<PlannedCase> chosen = std::exchange(cases_, {});
    std::set<std::string> scored;
    for (const SuiteEntry& entry : suite_->entries) {
      if (!entry.reference) continue;
      const std::string place = fmt::format("{} {} ", &entry - suite_->entries.data(), *entry.reference);
      for (const std::string& model : entry.models) {
        try {
          // Past the limit on cases no run could give a score.
          check_count(scored.size());
          for (const PlannedCase& planned : cases_of(entry, kind_of(entry, model)))
            scored.insert(place + scored_key_of(planned.settings));
        } catch (const InputError&) {
          // It was not chosen, so it can only be missing.
          scored.insert(place + model);
        }
      }
    }
    cases_ = std::move(chosen);
    if (scored.empty()) return;
    const std::string digest = fmt::format("{:016x}", digest_of(join({scored.begin(), scored.end()}, "\n")));
    for (PlannedCase& planned : cases_) {
      if (!planned.suite) continue;
      planned.suite->scored_cases = scored.size();
      planned.suite->scored_plan = digest;
    }
  }

  PlannedCase placed(PlannedCase planned, const SuiteEntry& entry, const Case& kind) const {
    SuitePlace& place =
        planned.suite.emplace(suite_->name, suite_->version, static_cast<int>(&entry - suite_->entries.data()) + 1,
                              title_for(entry, kind), key_of(planned.settings));
    place.limits = suite_->limits;
    place.checks = suite_->checks;
    place.expect = suite_->expect;
    if (entry.at_least) {
      entry.at_least->check_unit("at-least", unit_of(planned.settings));
      // A checkpoint's throughput is in GB/s.
      place.at_least = Floor{entry.at_least->value / (kind.mode == Mode::kCheckpoint ? 1e9 : 1), "the suite's own"};
    }
    const bool same_work =
        std::ranges::all_of(overrides_, [](const auto& option) { return find_option(option.first)->has(kKeepsScore); });
    if (same_work) place.reference = entry.reference;
    return planned;
  }

  const Suite* suite_;
  std::optional<std::string> only_;
  std::vector<Option> options_ = suite_case_options();
  SuiteOptions overrides_;
  std::set<std::string> used_;
  bool needs_a_place_ = false;
  std::vector<PlannedCase> cases_;
};

}  // namespace

bool is_chosen_by(const std::string& only, const std::string& name) {
  return std::ranges::any_of(split(only, ','), [&](const std::string& part) {
    const std::string pattern = part.find_first_of("*?[") == std::string::npos ? "*" + part + "*" : part;
    return ::fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  });
}

std::vector<PlannedCase> plan_suite(const Suite& suite, const Arguments& arguments) {
  return SuitePlanner(suite, arguments).plan();
}

}  // namespace gradmark
