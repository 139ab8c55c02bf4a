#include "options/suites/suite_file.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/io/lines.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "machine/order.h"
#include "options/model_of.h"
#include "options/sweep.h"
#include "options/table.h"

namespace gradmark {

std::map<std::string_view, std::string_view> embedded_suites();

namespace {

constexpr int64_t kLargestSuiteFile = 1'000'000;
// Each case copies its values.
constexpr size_t kLongestSuiteValue = 4096;

struct NoEvents final : YAML::EventHandler {
  void OnDocumentStart(const YAML::Mark& mark) override { last_start = mark; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  YAML::Mark last_start;
};

// YAML::LoadAll() never ends on some texts, such as one that starts with a comma: it finds empty documents for ever.
std::vector<YAML::Node> documents_in(const std::string& text) {
  std::istringstream input(text);
  YAML::Parser parser(input);
  NoEvents events;
  for (int count = 0; parser.HandleNextDocument(events); ++count) {
    if (count == 100)
      throw YAML::ParserException(events.last_start, "it has a stray comma, or more than 100 documents");
  }
  return YAML::LoadAll(text);
}

std::string as_key(const std::string& typed) {
  std::string key = lower_case(trim(typed));
  key.erase(0, key.find_first_not_of('-'));
  std::ranges::replace(key, '_', '-');
  std::ranges::replace(key, ' ', '-');
  return key;
}

class SuiteReader {
 public:
  explicit SuiteReader(const std::string& source) : suite_{.source = source, .name = fs::path(source).stem()} {}

  Suite read(std::string_view saved) {
    // Text that is copied from a page has no-break spaces.
    const std::string text = replace_all(saved, "\u00a0", " ");
    std::vector<YAML::Node> documents;
    try {
      documents = documents_in(text);
    } catch (const YAML::Exception& error) {
      line_ = error.mark.line + 1;
      const bool has_tab = text.find("\n\t") != std::string::npos;
      if (text.find("```") != std::string::npos) fail(InputError("it has Markdown's ``` in it", "remove those lines"));
      fail(InputError("it is not YAML: " + error.msg,
                      has_tab ? "indent with spaces, not tabs" : "check the indentation and the quotes"));
    }
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    try {
      if (documents.size() > 1) {
        look_at(documents[1]);
        throw InputError("a second document starts here", "keep one suite in a file");
      }
      if (!documents.empty())
        for_each_key(documents[0], [&](const auto& key, const auto& value) { read_top(key, value); });
      if (suite_.entries.empty())
        throw InputError("the suite has no cases", "list them under `cases:`, each as `- train: resnet50`");
      complete_acceptance();
      for (SuiteEntry& entry : suite_.entries) complete(entry);
    } catch (const InputError& error) {
      fail(error);
    }
    return std::move(suite_);
  }

 private:
  [[noreturn]] void fail(const InputError& error) const {
    throw InputError(fmt::format("{}, line {}: {}", suite_.source, line_, error.what()), error.remedy());
  }

  void look_at(const YAML::Node& node) {
    // Aliases let a small file stand for a huge one.
    bytes_ += std::max<int64_t>(1, std::ssize(node.Scalar()));
    if (bytes_ > kLargestSuiteFile)
      throw InputError("its aliases make it larger than 1 MB", "use fewer cases and values");
    if (!node.IsNull()) line_ = node.Mark().line + 1;
    if (node.Scalar().size() > kLongestSuiteValue)
      throw InputError("a value is longer than 4,096 characters", "check its quotes, or shorten it");
  }

  void for_each_key(const YAML::Node& map, const std::function<void(const std::string&, const YAML::Node&)>& use) {
    look_at(map);
    if (map.IsNull()) return;
    if (!map.IsMap())
      throw InputError("keys and values are expected here", "write each as `key: value`, with a space after the colon");
    std::set<std::string> seen;
    for (const auto& pair : map) {
      look_at(pair.first);
      const std::string key = as_key(pair.first.Scalar());
      if (!seen.insert(key).second)
        throw InputError(fmt::format("`{}` is given twice", key), "give it once, with a list if need be");
      use(key, pair.second);
    }
  }

  std::string scalar(const std::string& key, const YAML::Node& node) {
    look_at(node);
    if (!node.IsScalar())
      throw InputError(fmt::format("`{}` needs {}", key, node.IsNull() ? "a value" : "a plain value here"));
    return node.Scalar();
  }

  bool is_switched_on(const std::string& key, const YAML::Node& node) {
    return index_of_choice(key, scalar(key, node), {"true", "false", "yes", "no", "on", "off"}) % 2 == 0;
  }

  // Each is passed to `check`, while its line is known.
  std::vector<std::string> values(const std::string& key, const YAML::Node& node, bool splits,
                                  const std::function<void(const std::string&)>& check) {
    std::vector<std::string> all;
    const auto add = [&](const YAML::Node& item) {
      for (const std::string& value : values_in(scalar(key, item), splits)) {
        check(value);
        all.push_back(value);
        check_count(all.size());
      }
    };
    if (!node.IsSequence()) add(node);
    for (size_t i = 0; node.IsSequence() && i < node.size(); ++i) add(node[i]);
    if (all.empty()) throw InputError(fmt::format("`{}` has an empty list", key), "give it a value, or leave it out");
    return all;
  }

  void read_top(const std::string& key, const YAML::Node& value) {
    if (key == "name") {
      suite_.name = scalar(key, value);
    } else if (key == "summary" || key == "description") {
      suite_.summary = scalar(key, value);
    } else if (key == "version") {
      suite_.version = whole_number(key, scalar(key, value), 0, 1 << 30);
    } else if (key == "together") {
      suite_.together = parse_seconds(key, scalar(key, value));
    } else if (key == "fitted") {
      suite_.fitted = is_switched_on(key, value);
    } else if (key == "limits") {
      AcceptanceLimits& limits = suite_.limits.emplace();
      for_each_key(value, [&](const std::string& name, const YAML::Node& limit) {
        const bool is_outlier = index_of_choice("limit", name, {"outlier", "drift"}) == 0;
        (is_outlier ? limits.outlier : limits.drift) = real_number(name, scalar(name, limit), /*may_be_zero=*/false);
      });
    } else if (key == "checks" || key == "expect" || key == "floors") {
      read_acceptance(key, value);
    } else if (key == "defaults") {
      for_each_key(value, [&](const auto& name, const auto& setting) { read_setting(suite_.defaults, name, setting); });
    } else if (key == "cases") {
      if (!value.IsSequence())
        throw InputError("`cases` is a list", "start each case with a dash: `- train: resnet50`");
      check_count(value.size());
      for (const YAML::Node& node : value) read_entry(node);
    } else {
      read_setting(
          suite_.defaults, key, value,
          {"cases", "defaults", "version", "summary", "together", "fitted", "limits", "checks", "expect", "floors"});
    }
  }

  void read_acceptance(const std::string& key, const YAML::Node& value) {
    acceptance_lines_[key] = line_;
    if (key == "expect") {
      suite_.expect = scalar(key, value);
      parse_order("`expect`", *suite_.expect);
    } else if (key == "checks") {
      // The inventory says which devices the others are about.
      std::set stages{CheckStage::kInventory};
      values(key, value, /*splits=*/true,
             [&](const std::string& name) { stages.insert(parse_name<CheckStage>("check", as_key(name))); });
      suite_.checks.assign(stages.begin(), stages.end());
    } else {
      const std::vector<std::string> figures = figures_with_floors();
      std::vector<std::string> keys;
      std::ranges::transform(figures, std::back_inserter(keys), as_key);
      for_each_key(value, [&](const std::string& name, const YAML::Node& typed) {
        const std::string& figure = figures[index_of_choice("floor", name, keys)];
        const TypedFloor floor = parse_floor(name, scalar(name, typed));
        floor.check_unit(name, figure == kProducts ? "FLOP/s" : "B/s");
        suite_.floors[figure] = {floor.value, "the suite's own"};
      });
    }
  }

  void complete_acceptance() {
    for (const auto& [key, line] : acceptance_lines_) {
      line_ = line;
      if (suite_.checks.empty())
        throw InputError(fmt::format("`{}` is for a suite with `checks`", key),
                         "add `checks: [inventory, peaks, links]`");
      if (key == "checks" && !suite_.together)
        throw InputError("`checks` come before a burn-in, and its length is not given", "add `together: 30m`");
    }
    if (!suite_.checks.empty() && !suite_.limits) suite_.limits.emplace();
  }

  void read_entry(const YAML::Node& node) {
    look_at(node);
    SuiteEntry entry{.line = line_};
    for_each_key(node, [&](const auto& key, const auto& value) { read_setting(entry, key, value); });
    suite_.entries.push_back(std::move(entry));
  }

  void read_setting(SuiteEntry& entry, const std::string& key, const YAML::Node& value,
                    std::vector<std::string> other_keys = {}) {
    if (key == "matrix") {
      if (std::exchange(in_matrix_, true)) throw InputError("a matrix cannot hold another", "merge the two");
      for_each_key(value, [&](const auto& name, const auto& setting) { read_setting(entry, name, setting); });
      in_matrix_ = false;
    } else if (key == "name") {
      entry.name = scalar(key, value);
    } else if (key == "strict") {
      if (&entry != &suite_.defaults)
        throw InputError("`strict` is for the whole suite", "put it at the top of the file");
      suite_.strict = is_switched_on(key, value);
    } else if (key == "reference") {
      entry.reference = real_number(key, scalar(key, value), /*may_be_zero=*/false);
    } else if (key == "at-least") {
      entry.at_least = parse_floor(key, scalar(key, value));
    } else if (key == "probe") {
      if (!entry.models.empty()) throw InputError("this case has its model already", "start another case with a dash");
      set_mode(entry, key);
      read_probes(entry, value);
    } else if (key == "mode") {
      set_mode(entry, scalar(key, value));
    } else if (key == "model" || key == "train" || key == "infer" || key == "checkpoint") {
      if (!entry.models.empty()) throw InputError("this case has its model already", "start another case with a dash");
      if (key != "model") set_mode(entry, key);
      entry.models = values(key, value, /*splits=*/true, [&](const std::string& name) { lines_.emplace(name, line_); });
    } else {
      other_keys.insert(other_keys.end(), {"matrix", "name", "strict", "reference", "mode", "model", "train", "infer",
                                           "probe", "checkpoint", "at-least"});
      read_option(entry, key, value, std::move(other_keys));
    }
  }

  void read_probes(SuiteEntry& entry, const YAML::Node& value) {
    if (value.IsNull()) return;
    std::vector<std::string> kinds = all_names<Collective>();
    kinds.insert(kinds.end(), {kPairs, kProbePeaks});
    values("probe", value, /*splits=*/true, [&](const std::string& kind) {
      entry.models.push_back(kinds[index_of_choice("probe", as_key(kind), kinds)]);
    });
  }

  static void set_mode(SuiteEntry& entry, const std::string& text) {
    const std::vector<std::string> modes{"train", "infer", "probe", "checkpoint"};
    const auto mode = parse_name<Mode>("mode", modes[index_of_choice("mode", text, modes)]);
    if (entry.mode.value_or(mode) != mode)
      throw InputError(fmt::format("this case is both `{}` and `{}`", entry.mode.value_or(mode), mode),
                       "make it two cases");
    entry.mode = mode;
  }

  void read_option(SuiteEntry& entry, const std::string& key, const YAML::Node& value, std::vector<std::string> keys) {
    const auto option = std::ranges::find(options_, key, &Option::name);
    if (option == options_.end()) {
      for (const Option& known : options_) keys.push_back(known.name);
      const auto guess = closest(key, keys);
      throw InputError(
          fmt::format("unknown key `{}`", key),
          guess ? fmt::format("did you mean `{}`?", *guess) : "the keys are the options of `gradmark suite --help`");
    }
    if (entry.options.contains(key))
      throw InputError(fmt::format("`{}` is given twice", key), "give it once, with a list if need be");
    if (option->value.empty()) {
      entry.options[key] = is_switched_on(key, value) ? std::vector<std::string>{"true"} : std::vector<std::string>();
      return;
    }
    const auto& parse = find_option(key)->field.parse;
    entry.options[key] = values(key, value, option->takes_list(), [&](const std::string& text) {
      Case scratch;
      if (parse) parse(scratch, "--" + key, text);
      if (key == "repeat") whole_number(key, text, 1, 10'000);
    });
  }

  void complete(SuiteEntry& entry) {
    line_ = entry.line;
    if (!entry.mode) entry.mode = suite_.defaults.mode;
    if (!entry.at_least) entry.at_least = suite_.defaults.at_least;
    if (entry.mode == Mode::kCheckpoint && suite_.together)
      throw InputError("checkpoints cannot be written on each device `together`", "put that case in another suite");
    if (entry.mode == Mode::kProbe) {
      if (suite_.together)
        throw InputError("a probe cannot run on each device `together`", "use `checks: [peaks, links]` with `floors:`");
      if (entry.models.empty()) entry.models.emplace_back();
      return;
    }
    if (entry.models.empty()) entry.models = suite_.defaults.models;
    models_ += entry.models.size();
    check_count(models_);
    if (!entry.mode || entry.models.empty())
      throw InputError("this case does not say what to run",
                       "add `train: MODEL`, `infer: MODEL`, `checkpoint: MODEL` or `probe:`");
    // A server knows its models by names of its own.
    if (entry.mode == Mode::kInfer &&
        (entry.options.contains("endpoint") || suite_.defaults.options.contains("endpoint")))
      return;
    for (const std::string& name : entry.models) {
      line_ = lines_.at(name);
      model_name(name);
    }
  }

  Suite suite_;
  std::vector<Option> options_ = suite_case_options();
  int line_ = 1;
  int64_t bytes_ = 0;
  size_t models_ = 0;
  // Where each model is first named.
  std::map<std::string, int> lines_;
  std::map<std::string, int> acceptance_lines_;
  bool in_matrix_ = false;
};

}  // namespace

std::vector<std::string> built_in_suites() {
  std::vector<std::string> names;
  for (const auto& [file, text] : embedded_suites()) names.push_back(fs::path(file).stem());
  return names;
}

Suite parse_suite(const std::string& source, const std::string& text) { return SuiteReader(source).read(text); }

bool names_a_suite_file(const std::string& name_or_file) {
  std::error_code ignored;
  const bool is_built_in = embedded_suites().contains(name_or_file + ".yaml");
  return !is_built_in && (fs::exists(name_or_file, ignored) || name_or_file.find_first_of("./") != std::string::npos);
}

Suite load_suite(const std::string& name_or_file) {
  if (names_a_suite_file(name_or_file)) return parse_suite(name_or_file, read_text(name_or_file, kLargestSuiteFile));
  const std::string name = built_in_suites()[index_of_choice("suite", name_or_file, built_in_suites())];
  return parse_suite(name, std::string(embedded_suites().at(name + ".yaml")));
}

}  // namespace gradmark
