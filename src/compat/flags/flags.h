#pragma once

#include <map>

#include "compat/flags/table.h"

namespace gradmark {

// gradmark's own options that may stand among a tool's flags: each one's name, and whether it takes a value.
using OwnOptions = std::map<std::string, bool>;

// A parsed command line of a replaced tool. Names have no dashes.
struct Flags {
  const FlagTable* table = nullptr;
  std::map<std::string, std::string> given;
  // Words for gradmark's own parser.
  std::vector<std::string> own;
  std::vector<std::string> notes;

  // Throws InputError.
  void set(const Flag& flag, const std::string& value) { given[flag.names[0]] = flag.normalised(value); }

  // What was given, or else the default. An empty text is none.
  std::optional<std::string> text(const std::string& name) const;
  bool is_on(const std::string& name) const { return text(name) == "true"; }
  // These throw InputError below `least`.
  std::optional<int64_t> integer(const std::string& name, int64_t least) const;
  std::optional<double> real(const std::string& name, double least) const;

  // Notes the ignored flags. Throws InputError for a refused one.
  void apply_treatments();
};

// As Python's absl reads them, flag files included. Throws InputError.
Flags parse_absl(const FlagTable& table, const OwnOptions& own, const std::vector<std::string>& words);
// As Python's argparse does: a flag may be cut short, and a boolean takes no value. Throws InputError.
Flags parse_argparse(const FlagTable& table, const OwnOptions& own, const std::vector<std::string>& words);

// For both parsers: the way out for a flag that the table lacks.
std::string remedy_for_unknown(const FlagTable& table, const std::string& name);

}  // namespace gradmark
