#pragma once

#include <set>

#include "report/sections/common.h"
#include "report/study/pairing.h"

namespace gradmark {

// Gathers pairs of figures into tables and findings.
class PairTables {
 public:
  PairTables(Keys across, double tolerance) : across_(std::move(across)), tolerance_(tolerance) {}

  void add(const Pairing& pairing, const std::string& case_text, const std::string& base, const std::string& other);
  void finish(Document& document, Section section);

 private:
  Keys across_;
  double tolerance_;
  DataTable ratios_{"ratios",
                    "Ratios",
                    {{"case"},
                     {"base"},
                     {"other"},
                     {"base_throughput", "base rate"},
                     {"other_throughput", "other rate"},
                     {"unit"},
                     {"ratio"},
                     {"low", "95% low"},
                     {"high", "95% high"},
                     {"runs"},
                     {"verdict"},
                     {"compared"},
                     {"warning"},
                     {"name"}}};
  DataTable differences_{"differences",
                         "What differs between the systems",
                         {{"base"}, {"other"}, {"item"}, {"base_value", "in base"}, {"other_value", "in other"}}};
  std::map<std::string, std::vector<std::string>> findings_;
  std::set<std::tuple<std::string, std::string, Difference>> listed_;
  bool lacks_repeats_ = false;
};

}  // namespace gradmark
