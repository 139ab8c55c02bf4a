#pragma once

#include <functional>
#include <utility>

#include "options/arguments.h"
#include "options/rules.h"

namespace gradmark {

// What a key of a case means for comparisons.
enum class KeyRole : uint8_t {
  // It leaves the figure's meaning alone: the run's length, its seed, its label.
  kRecord,
  // What the worker ran in.
  kVariant,
  // How the work was done. A system is ranked by its best.
  kTuning,
  // Work that `compare` pairs in spite of, with a warning.
  kCondition,
  kWork,
};

// A set of modes, each a command that measures.
using Modes = unsigned;

constexpr Modes bit_of(Mode mode) { return 1U << static_cast<unsigned>(mode); }

enum OptionTrait : uint8_t {
  // Given to a suite, it leaves the work as the suite's references have it.
  kKeepsScore = 1,
  // It runs a command, writes a file or names a server, so a suite file needs --allow-commands for it.
  kNeedsTrust = 2,
  // Only one of these may be given.
  kSetsLength = 4,
  // A tenant of `share` cannot have it.
  kNotForTenants = 8,
  // It may be given several times.
  kRepeats = 16,
  // It applies to a case that measures an --endpoint.
  kForEndpoints = 32,
};

// A member of Case, whatever its type.
struct CaseField {
  std::function<Json(const Case&)> get;
  // Leaves it as it is if the object lacks the key.
  std::function<void(Case&, const Json& object, const char* key)> read;
  std::function<void(Case&)> clear;
  std::function<Json()> schema;
  // Gets the option's name with its dashes, and one value. Throws InputError. Empty if planning reads the option
  // itself.
  std::function<void(Case&, const std::string& name, const std::string& value)> parse;
};

// All that is known of an option, or of a member of Case that gradmark sets itself.
struct CaseOption {
  std::string name;
  // As help shows it. One that ends in ",..." takes a list, and a flag has none.
  std::string value;
  CaseField field;
  const char* group = "";
  // Those whose help lists it. `train` and `infer` also accept each other's.
  Modes modes = 0;
  KeyRole role = KeyRole::kWork;
  std::string help;
  // Its default, in words.
  std::string usual;
  std::vector<Rule> rules;
  unsigned traits = 0;

  // In JSON and in Result::requested.
  std::string key() const { return replace_all(name, "-", "_"); }
  bool has(OptionTrait trait) const { return (traits & trait) != 0; }
  bool needs_real_data() const;
  // By the first rule that refuses, or by the first that does not.
  std::optional<std::string> why_refused(const Case& settings) const;
  std::optional<std::string> why_unused(const Case& settings) const;
  Option option() const;
};

constexpr const char* kRanksGroup = "Several ranks";

// In the order in which a sweep nests them: the first varies slowest.
const std::vector<CaseOption>& case_options();
// By its name or its key. Null if there is none.
const CaseOption* find_option(const std::string& name);
// The members of a case, by their keys, in the order in which files have them.
const std::vector<std::pair<std::string, const CaseOption*>>& case_keys();

}  // namespace gradmark
