#include "report/study/model_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/io/files.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "models/hugging_face/folder.h"
#include "report/study/study.h"

namespace gradmark {
namespace {

bool is_configured(const Result& result) { return result.settings.model == "llama"; }

// --anonymize leaves only "path-1" of an ONNX file's name.
bool is_users_own(const Result& result) {
  const std::string name = lower_case(result.settings.model.value_or(""));
  return is_configured(result) || is_model_folder(name) || name.ends_with(".onnx") || name.starts_with("path-");
}

std::string source_of(const Result& result) {
  return is_configured(result) ? result.settings.size.config.value_or("config.json")
                               : result.settings.model.value_or("");
}

// Without LoRA's, which an option adds.
int64_t own_parameters(const Result& result) {
  const int64_t all = std::max<int64_t>(0, result.model.parameters.value_or(0));
  return result.settings.size.lora ? all - std::clamp<int64_t>(result.model.trained_parameters.value_or(0), 0, all)
                                   : all;
}

// What results of one model share, with or without a fingerprint. A quantised ONNX file has the count of its original,
// so there the file's name counts too.
std::string clue_to(const Result& result) {
  if (!is_users_own(result)) return source_of(result);
  const fs::path name = result.settings.model.value_or("");
  return fmt::format("{} {}", own_parameters(result), (own_parameters(result) > 0 ? name.filename() : name).string());
}

class ModelFinder {
 public:
  void learn(const Result& result, size_t collection) {
    for (const std::string& clue : {clue_to(result), clue_and_source(result)}) {
      Evidence& known = evidence_[clue];
      if (result.model.fingerprint) {
        known.fingerprints.insert(*result.model.fingerprint);
      } else if (known.sources.try_emplace({collection, owner_of(result)}, source_of(result)).first->second !=
                 source_of(result)) {
        known.is_shared = true;
      }
    }
  }

  // Equal for the same model.
  std::string identity_of(const Result& result) const {
    // Of the built-in models, only a Llama can also be given as a file.
    const std::string name = result.settings.model.value_or("");
    const std::string family = is_users_own(result) || name.starts_with("llama") ? "" : name;
    if (result.model.fingerprint) return family + "#" + *result.model.fingerprint;
    std::string clue = clue_to(result);
    if (evidence_.at(clue).is_shared || evidence_.at(clue).fingerprints.size() > 1) clue = clue_and_source(result);
    const std::set<std::string>& fingerprints = evidence_.at(clue).fingerprints;
    return fingerprints.size() == 1 ? family + "#" + *fingerprints.begin() : clue;
  }

 private:
  struct Evidence {
    std::set<std::string> fingerprints;
    // Of the results that have none, by collection and owner.
    std::map<std::pair<size_t, std::string>, std::string> sources;
    // One system ran two files that the clue cannot tell apart, so they may well differ.
    bool is_shared = false;
  };

  static std::string clue_and_source(const Result& result) { return clue_to(result) + "\n" + source_of(result); }

  std::map<std::string, Evidence> evidence_;
};

std::string mark_of(const std::vector<const Result*>& alike) {
  std::string mark = is_users_own(*alike[0]) ? format_count(own_parameters(*alike[0]), "parameter") + ", " : "";
  for (const Result* result : alike) {
    if (result->model.fingerprint) return mark + "fingerprint " + result->model.fingerprint->substr(0, 16);
  }
  return mark + "no fingerprint";
}

}  // namespace

ModelNames::ModelNames(const std::vector<const std::vector<Result>*>& collections, bool keeps_paths) {
  ModelFinder finder;
  std::vector<const Result*> known;
  for (size_t i = 0; i < collections.size(); ++i) {
    for (const Result& result : *collections[i]) {
      // A case that never saw its model, or another tool's, keeps the name that it has.
      if (!result.settings.model || (!result.model.fingerprint && !result.model.parameters)) continue;
      finder.learn(result, i);
      known.push_back(&result);
    }
  }
  const auto models = group_by(known, [&](const Result* result) {
    return std::pair(finder.identity_of(*result), keeps_paths ? source_of(*result) : "");
  });
  const auto name_of_first = [](const std::vector<const Result*>& alike) {
    const Result& first = *alike[0];
    return Name{first.settings.model.value_or(""), is_configured(first) ? source_of(first) : ""};
  };
  std::map<Name, int> namesakes;
  for (const auto& alike : models) ++namesakes[name_of_first(alike)];
  for (const auto& alike : models) {
    Name name = name_of_first(alike);
    if (namesakes[name] > 1) (name.config.empty() ? name.model : name.config) += " (" + mark_of(alike) + ")";
    for (const Result* result : alike) names_[result] = name;
    const auto doubted = std::ranges::find_if(alike, [&](const Result* result) {
      return source_of(*result) != source_of(*alike[0]) && !(result->model.fingerprint && alike[0]->model.fingerprint);
    });
    if (doubted == alike.end()) continue;
    doubts_.push_back(
        fmt::format("{} and {} are taken as one model only because both have {}: a result has no fingerprint.",
                    source_of(*alike[0]), source_of(**doubted), format_count(own_parameters(**doubted), "parameter")));
  }
}

void ModelNames::apply(const Result& result, Settings& settings) const {
  const auto found = names_.find(&result);
  if (found == names_.end()) return;
  settings["model"] = found->second.model;
  settings["config"] = found->second.config;
  if (found->second.config.empty()) settings.erase("config");
}

}  // namespace gradmark
