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
      std::string key = lower_case(trim(pair.first.Scalar()));
      key.erase(0, key.find_first_not_of('-'));
      std::ranges::replace(key, '_', '-');
      std::ranges::replace(key, ' ', '-');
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
    } else if (key == "defaults") {
      for_each_key(value, [&](const auto& name, const auto& setting) { read_setting(suite_.defaults, name, setting); });
    } else if (key == "cases") {
      if (!value.IsSequence())
        throw InputError("`cases` is a list", "start each case with a dash: `- train: resnet50`");
      check_count(value.size());
      for (const YAML::Node& node : value) read_entry(node);
    } else {
      read_setting(suite_.defaults, key, value,
                   {"cases", "defaults", "version", "summary", "together", "fitted", "limits"});
    }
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
    } else if (key == "mode") {
      set_mode(entry, scalar(key, value));
    } else if (key == "model" || key == "train" || key == "infer") {
      if (!entry.models.empty()) throw InputError("this case has its model already", "start another case with a dash");
      if (key != "model") set_mode(entry, key);
      entry.models = values(key, value, /*splits=*/true, [&](const std::string& name) { lines_.emplace(name, line_); });
    } else {
      other_keys.insert(other_keys.end(), {"matrix", "name", "strict", "reference", "mode", "model", "train", "infer"});
      read_option(entry, key, value, std::move(other_keys));
    }
  }

  static void set_mode(SuiteEntry& entry, const std::string& text) {
    const Mode mode = index_of_choice("mode", text, {"train", "infer"}) == 0 ? Mode::kTrain : Mode::kInfer;
    if (entry.mode.value_or(mode) != mode) throw InputError("this case both trains and infers", "make it two cases");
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
    if (entry.models.empty()) entry.models = suite_.defaults.models;
    models_ += entry.models.size();
    check_count(models_);
    if (!entry.mode || entry.models.empty())
      throw InputError("this case does not say what to run", "add `train: MODEL` or `infer: MODEL`");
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
  std::vector<Option> options_ = model_options();
  int line_ = 1;
  int64_t bytes_ = 0;
  size_t models_ = 0;
  // Where each model is first named.
  std::map<std::string, int> lines_;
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
