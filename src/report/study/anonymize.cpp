#include "report/study/anonymize.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <optional>
#include <set>
#include <utility>

#include "base/contains.h"
#include "base/process/environment.h"
#include "results/json.h"

namespace gradmark {
namespace {

bool is_word_letter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

// "MB/s" and "2.20/gpu+0.03/core" are not paths.
bool looks_like_path(std::string_view word) {
  if (word == "/gpu" || word == "/core" || word.starts_with("docs/") || word.size() < 2) return false;
  return word.starts_with('/') || word.starts_with('~') || word.starts_with("./") || word.starts_with("../") ||
         word.find(":/") != std::string::npos || word.find("=/") != std::string::npos ||
         (std::ranges::count(word, '/') > 1 && word.find('+') == std::string::npos) ||
         (word.find('/') != std::string::npos && word.rfind('.') != std::string::npos &&
          word.rfind('.') > word.rfind('/') && word.find('+') == std::string::npos);
}

bool looks_like_address(std::string_view word) {
  return (word.find('@') != std::string::npos && word.size() > 2) ||
         (std::ranges::count(word, '.') == 3 && word.find_first_not_of("0123456789.:") == std::string::npos) ||
         (std::ranges::count(word, ':') > 1 && word.find_first_not_of("0123456789abcdef:[]") == std::string::npos);
}

bool ends_clause(std::string_view word) { return word.ends_with(':') || word.ends_with(',') || word.ends_with(';'); }

// "smith.jpg:" has one, and "v1.2" has none.
bool has_file_ending(std::string_view word) {
  word = word.substr(0, word.find_last_not_of(")`'\",;:.") + 1);
  const size_t dot = word.rfind('.');
  if (dot == std::string::npos || dot + 1 == word.size() || word.size() - dot > 12) return false;
  return std::isalpha(static_cast<unsigned char>(word[dot + 1])) != 0 &&
         std::ranges::all_of(word.substr(dot + 1), is_word_letter);
}

// A path may have spaces and commas in it, and nothing marks its end. Returns the last word of the one that starts at
// `first`: that of a file's name if one follows, and otherwise, if it `may_go_on`, that of the clause.
size_t last_word_of_path(const std::vector<std::string>& words, size_t first, bool may_go_on) {
  constexpr size_t kMostWords = 32;
  std::optional<size_t> clause;
  size_t last = first;
  for (size_t i = first; i < std::min(words.size(), first + kMostWords); ++i) {
    const std::string& word = words[last = i];
    const bool ends = ends_clause(word) || word.ends_with('`') || word.ends_with(')') || i + 1 == words.size();
    if (ends && has_file_ending(word)) return i;
    if (ends && !clause) clause = i;
    if (word.ends_with(':') || word.ends_with(';')) break;
  }
  return may_go_on ? clause.value_or(last) : first;
}

class Anonymizer {
 public:
  Anonymizer() {
    for (const char* variable : {"USER", "LOGNAME"}) note_user(environment_variable(variable).value_or(""));
  }

  // Names in sentences are found only if a field has given them, so all fields come first.
  void replace_fields(Json& json, const std::string& key) {
    if (json.is_object()) {
      for (const auto& [name, value] : json.items()) replace_fields(value, name);
    } else if (json.is_array()) {
      for (Json& value : json) replace_fields(value, key);
    } else if (json.is_string() && !json.get_ref<std::string&>().empty()) {
      const std::string text = json;
      if (key == "serial" || key == "pci_address") return static_cast<void>(json = nullptr);
      note_home_in(text);
      if (const char* kind = kind_of(key, text)) json = alias(kind, text);
    }
  }

  void replace_in_sentences(Json& json, const std::string& key) {
    if (json.is_object()) {
      for (const auto& [name, value] : json.items()) replace_in_sentences(value, name);
    } else if (json.is_array()) {
      for (Json& value : json) replace_in_sentences(value, key);
    } else if (json.is_string() && !contains({"cpu", "os", "unit", "price", "basis", "virtual_machine"}, key)) {
      auto& text = json.get_ref<std::string&>();
      if (key == "label" || text.find_first_of(" /") != std::string::npos) text = without_paths(without_names(text));
    }
  }

 private:
  static const char* kind_of(const std::string& key, const std::string& text) {
    if (key == "host") return "host";
    if (key.ends_with("uuid") || (key == "device" && (text.starts_with("GPU-") || text.starts_with("MIG-"))))
      return "uuid";
    if (contains({"wrap", "before_case"}, key)) return "command";
    if (key == "endpoint") return "address";
    if (key == "example") return "message";
    if (key == "mount_options") return "options";
    if (key == "model")
      return text.find('/') != std::string::npos || lower_case(text).ends_with(".onnx") ? "path" : nullptr;
    if (contains({"data", "path", "weights", "worker", "save", "file", "baseline_data", "prompts", "to",
                  "checkpoint_to", "restore"},
                 key))
      return text == "synthetic" || text == "sample" ? nullptr : "path";
    return key == "config" || key == "log" ? "path" : nullptr;
  }

  std::string alias(const std::string& kind, const std::string& text) {
    if (const auto known = aliases_.find(text); known != aliases_.end()) return known->second;
    const std::string name = fmt::format("{}-{}", kind, ++counts_[kind]);
    aliases_[text] = name;
    if (kind == "host") aliases_.emplace(text.substr(0, text.find('.')), name);
    lengths_.insert({text.size(), std::min(text.find('.'), text.size())});
    // Messages name the files in a folder, also where it was given with a last slash, or with a pattern.
    const size_t slash = text.rfind('/', text.find_first_of("*?[{"));
    const bool names_folder = text.ends_with('/') || text.find_first_of("*?[{") != std::string::npos;
    if (kind == "path" && names_folder && slash != std::string::npos && slash > 0) {
      aliases_.emplace(text.substr(0, slash), name);
      lengths_.insert(slash);
    }
    // They also name a bucket by itself.
    if (const std::string_view scheme = "s3://"; text.starts_with(scheme))
      alias("bucket", text.substr(scheme.size(), text.find('/', scheme.size()) - scheme.size()));
    return name;
  }

  // "root" is also a word in our own advice.
  void note_user(const std::string& name) {
    if (!name.empty() && name != "root") alias("user", name);
  }

  void note_home_in(const std::string& text) {
    for (const std::string_view home : {"/home/", "/Users/", "/users/"}) {
      if (const size_t at = text.find(home); at != std::string::npos)
        note_user(text.substr(at + home.size(), text.find_first_of("/ ", at + home.size()) - at - home.size()));
    }
  }

  // The longest known name that is whole words, wherever one starts.
  std::string without_names(const std::string& text) const {
    std::string clean;
    for (size_t at = 0; at < text.size();) {
      auto known = aliases_.end();
      for (const size_t length : lengths_) {
        if (at > 0 && is_word_letter(text[at - 1])) break;
        if (length < 2 || at + length > text.size() || is_word_letter(text[at + length])) continue;
        known = aliases_.find(std::string_view(text).substr(at, length));
        if (known != aliases_.end()) break;
      }
      clean += known == aliases_.end() ? text.substr(at, 1) : known->second;
      at += known == aliases_.end() ? 1 : known->first.size();
    }
    return clean;
  }

  std::string without_paths(const std::string& text) {
    const std::vector<std::string> words = split(text, ' ');
    std::vector<std::string> clean;
    for (size_t i = 0; i < words.size(); ++i) {
      std::string word = words[i];
      std::string core = core_of(word);
      // A known folder has been replaced by now, but not the rest of a path in it.
      const bool is_in_known = core.starts_with("path-") && core.find('/') != std::string::npos;
      if (is_in_known || looks_like_path(core)) {
        for (const size_t last = last_word_of_path(words, i, is_in_known); i < last;) word += " " + words[++i];
        core = core_of(word);
        word.replace(word.find(core), core.size(), alias("path", core));
      } else if (looks_like_address(core)) {
        word.replace(word.find(core), core.size(), alias("address", core));
      }
      clean.push_back(std::move(word));
    }
    return join(clean, " ");
  }

  // Without the quotes and punctuation around it.
  static std::string core_of(const std::string& word) {
    const size_t first = word.find_first_not_of("(`'\"");
    const size_t last = word.find_last_not_of(")`'\",;:.");
    return first == std::string::npos || last == std::string::npos || last < first
               ? ""
               : word.substr(first, last + 1 - first);
  }

  std::map<std::string, std::string, std::less<>> aliases_;
  std::set<size_t, std::greater<>> lengths_;
  std::map<std::string, int> counts_;
};

// Through JSON, so that no field is forgotten. The long lists hold no names, and stay out of it.
void edit_as_json(Result& result, const std::function<void(Json&)>& edit) {
  auto steps = std::exchange(result.steps, {});
  auto series = std::exchange(result.telemetry.series, {});
  auto reads = std::exchange(result.storage.reads, {});
  auto profile = std::exchange(result.profile, {});
  std::vector<std::vector<double>> rates;
  rates.reserve(result.pairs.size());
  for (PairMatrix& matrix : result.pairs) rates.push_back(std::exchange(matrix.bytes_per_second, {}));
  Json json = result;
  edit(json);
  result = json.get<Result>();
  result.steps = std::move(steps);
  result.telemetry.series = std::move(series);
  result.storage.reads = std::move(reads);
  result.profile = std::move(profile);
  for (size_t i = 0; i < rates.size(); ++i) result.pairs[i].bytes_per_second = std::move(rates[i]);
}

}  // namespace

void anonymize(const std::vector<Result*>& results) {
  Anonymizer anonymizer;
  for (Result* result : results) edit_as_json(*result, [&](Json& json) { anonymizer.replace_fields(json, ""); });
  for (Result* result : results) edit_as_json(*result, [&](Json& json) { anonymizer.replace_in_sentences(json, ""); });
}

}  // namespace gradmark
