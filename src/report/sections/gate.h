#pragma once

#include "report/sections/common.h"
#include "report/study/gate.h"

namespace gradmark {

// What a comparison tells a CI job: the gate's table and findings, a test for each case, and gauges.
class GateSection {
 public:
  GateSection(std::vector<GateLimit> limits, std::optional<double> fail_below)
      : limits_(std::move(limits)), fail_below_(fail_below) {}

  void add_pair(const Pairing& pairing, const std::string& case_text, const std::string& side);
  // A case of the base for which the other side has no result. `failure` is its run that gave none, if it has one.
  void add_lost(const Figure& base, const std::string& case_text, const std::string& side, const Run* failure);

  struct Outcome {
    bool has_failed = false;
    // What the gate could not judge, or could not show.
    std::vector<std::string> doubts;
    bool has_unjudged = false;
  };

  // Before other sections are added, since it is the answer. `all` are the figures of every side.
  Outcome finish(Document& document, const Figures& all);

 private:
  void add_line(const GateLine& line);
  void fail(size_t test, const std::string& sentence);

  std::vector<GateLimit> limits_;
  std::optional<double> fail_below_;
  std::vector<Pairing> pairings_;
  // For each pairing, its case and its place among the tests.
  std::vector<std::string> cases_;
  std::vector<size_t> test_of_;
  std::vector<TestCase> tests_;
  std::vector<Gauge> gauges_;
  std::vector<std::string> failures_;
  Outcome outcome_;
  DataTable table_{
      "gate",
      "Regression gate",
      {{"case"}, setting_column("side"), {"metric"}, {"ratio"}, {"low"}, {"high"}, {"limit"}, {"verdict"}, {"name"}}};
};

// "chat (llama-1b infer, 8 users)" for a case that has a name in its suite.
std::string with_suite_name(const Result& result, const std::string& case_text);

}  // namespace gradmark
