#include <set>

#include "report/sections/common.h"
#include "report/study/inventory.h"

namespace gradmark {

void add_systems(Document& document, const Study& study) {
  std::vector<const Run*> runs;
  for (const Run& run : study.runs()) runs.push_back(&run);
  DataTable table{"systems", "Hardware and software", {{"system"}, {"item"}, {"value"}}};
  for (const std::vector<const Run*>& own : group_by(runs, &Run::system)) {
    std::vector<std::string> items;
    std::map<std::string, std::set<std::string>> values;
    for (const Run* run : own) {
      for (const auto& [item, value] : inventory_of(*run->result)) {
        if (!values.contains(item)) items.push_back(item);
        values[item].insert(value);
      }
      for (const RankFacts& rank : run->result->ranks) values["host"].insert(rank.host);
    }
    for (const std::string& item : items) {
      if (const std::string text = listed({values[item].begin(), values[item].end()}, "; "); !text.empty())
        table.rows.push_back({own[0]->system, item, text});
    }
  }
  Section section{"Systems", "This is the hardware and software that rank 0 saw."};
  section.tables.push_back(std::move(table));
  document.add(std::move(section));
}

}  // namespace gradmark
