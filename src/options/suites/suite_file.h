#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "options/case.h"
#include "options/suites/typed_floor.h"

namespace gradmark {

// An option's name to its values. A flag that is on has "true", and one that is off has none.
using SuiteOptions = std::map<std::string, std::vector<std::string>>;

constexpr const char* kProbePeaks = "peaks";

struct SuiteEntry {
  int line = 0;
  std::optional<std::string> name;
  std::optional<Mode> mode;
  // For a probe, what it times: kProbePeaks, kPairs or a collective; or nothing, and its options say.
  std::vector<std::string> models;
  SuiteOptions options;
  std::optional<double> reference;
  std::optional<TypedFloor> at_least;
};

// docs/suites.md has the format.
struct Suite {
  // The file, or the name of a built-in one.
  std::string source;
  std::string name;
  std::string summary;
  std::optional<int> version;
  SuiteEntry defaults;
  std::vector<SuiteEntry> entries;
  // Set for a suite that runs on each device alone, and then on all for this many seconds.
  std::optional<double> together;
  std::optional<AcceptanceLimits> limits;
  // With these, it is an acceptance test whose cases are the burn-in.
  std::vector<CheckStage> checks;
  std::optional<std::string> expect;
  // By the figure's name.
  std::map<std::string, Floor> floors;
  bool strict = false;
  // Training takes all the GPUs, and cases that would not fit are left out.
  bool fitted = false;
};

std::vector<std::string> built_in_suites();

// Whether it is a path, whether or not that exists here, and not the name of a built-in suite.
bool names_a_suite_file(const std::string& name_or_file);

// A built-in name, or a file. Every key and value is checked. Throws InputError, which names the line.
Suite load_suite(const std::string& name_or_file);
Suite parse_suite(const std::string& source, const std::string& text);

}  // namespace gradmark
