#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gradmark {

struct Option {
  // Without the dashes.
  std::string name;
  // What it takes, as help shows that. A flag takes nothing.
  std::string value;
  std::string help;
  std::string group = "Options";
  bool repeats = false;
};

// A parsed command line, as text.
struct Arguments {
  std::vector<std::string> operands;
  // A flag that was given holds "true".
  std::map<std::string, std::vector<std::string>> options;
  // What follows "--".
  std::vector<std::string> rest;

  bool has(const std::string& name) const { return options.contains(name); }
  std::optional<std::string> get(const std::string& name) const {
    return has(name) ? std::optional(options.at(name).back()) : std::nullopt;
  }
  std::vector<std::string> all(const std::string& name) const {
    return has(name) ? options.at(name) : std::vector<std::string>();
  }
};

struct Command {
  // One word, or two: "data check".
  std::string name;
  std::string summary;
  // All are required, except a last one in brackets. That, or one that ends in "...", takes any number.
  std::vector<std::string> operands;
  std::vector<Option> options;
  std::string example;
  // Returns the exit code.
  std::function<int(const Arguments&)> run;
  bool takes_rest = false;
};

Command train_command();
Command infer_command();
Command suite_command();
Command data_generate_command();
Command data_convert_command();
Command data_check_command();
Command data_bench_command();
Command probe_command();
Command share_command();
Command doctor_command();
Command selftest_command();
Command launch_command();
Command report_command();
Command compare_command();
Command models_command();

inline Option json_option() { return {"json", "", "print JSON on stdout", "Output"}; }

}  // namespace gradmark
