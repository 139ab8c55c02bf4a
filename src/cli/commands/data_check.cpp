#include <fmt/format.h>

#include "base/json/json.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "cli/commands/commands.h"
#include "cli/parser/command.h"
#include "data/tools/check.h"
#include "data/tools/generate.h"
#include "machine/cpu.h"
#include "report/document/table.h"
#include "report/terminal/console.h"

namespace gradmark {
namespace {

Json spread_json(const Histogram& tally) {
  return {{"min", tally.at(0)},
          {"p10", tally.at(0.1)},
          {"p50", tally.at(0.5)},
          {"p90", tally.at(0.9)},
          {"max", tally.at(1)}};
}

Json check_json(const std::vector<SplitCheck>& checks) {
  Json json{{"images", 0}, {"damaged", Json::array()}, {"splits", Json::array()}};
  int64_t images = 0;
  for (const SplitCheck& check : checks) {
    images += check.images;
    for (const DamagedRecord& record : check.damaged) {
      json["damaged"].push_back({{"file", record.file}, {"offset", record.offset}, {"reason", record.reason}});
    }
    json["splits"].push_back(
        {{"split", check.split.empty() ? Json() : Json(check.split)},
         {"format", check.format},
         {"files", check.files},
         {"left_out_files", check.left_out},
         {"images", check.images},
         {"bytes", check.bytes},
         {"labels",
          {{"min", check.labels.at(0)}, {"max", check.labels.at(1)}, {"distinct", check.labels.counts.size()}}},
         {"image_bytes", spread_json(check.image_bytes)},
         {"width", spread_json(check.widths)},
         {"height", spread_json(check.heights)}});
  }
  json["images"] = images;
  return json;
}

std::string check_text(const SplitCheck& check) {
  std::string text = fmt::format("{}: {} in {} ({}), {}\n", check.split.empty() ? "all" : check.split,
                                 format_count(check.images, "whole image"), format_count(check.files, "file"),
                                 check.format, format_bytes(static_cast<double>(check.bytes)));
  if (check.left_out > 0) text += fmt::format("  {} left out\n", format_count(check.left_out, "other file"));
  if (const auto least = check.labels.at(0)) {
    text += fmt::format("  labels from {} to {}, {} of them in use\n", *least, check.labels.at(1).value_or(0),
                        check.labels.counts.size());
  }
  if (check.images > 0) {
    Table table{{"", "least", "p10", "median", "p90", "most"}, {{"size"}, {"width"}, {"height"}}};
    for (const double share : {0.0, 0.1, 0.5, 0.9, 1.0}) {
      table.rows[0].push_back(format_bytes(static_cast<double>(check.image_bytes.at(share).value_or(0))));
      table.rows[1].push_back(format_count(check.widths.at(share).value_or(0)));
      table.rows[2].push_back(format_count(check.heights.at(share).value_or(0)));
    }
    text += to_text(table);
  }
  for (const DamagedRecord& record : check.damaged) {
    text += printable(fmt::format("  damaged: {} at byte {}: {}", record.file, record.offset, record.reason)) + "\n";
  }
  return text;
}

int check(const Arguments& arguments) {
  const int threads = int_option(arguments, "threads", 1, 4096).value_or(usable_threads());
  const std::string& path = arguments.operands[0];
  std::vector<SplitCheck> checks;
  int64_t images = 0;
  int64_t damaged = 0;
  for (const DataSet& set : find_data_sets(path == "sample" ? sample_data(threads, [](double) {}).string() : path)) {
    const std::string whose = set.split.empty() ? "" : set.split + ": ";
    for (const std::string& note : set.notes) print_message("note", whose + note, "");
    if (!set.labelled) print_message("note", whose + set.why_unlabelled + ", so they have no labels", "");
    ProgressLine progress;
    checks.push_back(
        check_data_set(set, threads, [&](double share) { progress.show("checking " + set.split, share); }));
    images += checks.back().images;
    damaged += std::ssize(checks.back().damaged);
  }
  if (images + damaged == 0)
    throw InputError(path + " holds no records: its files are empty", "check that the copy has finished");
  if (arguments.has("json")) {
    print(to_text(check_json(checks)) + "\n");
  } else {
    for (const SplitCheck& split : checks) print(check_text(split));
    print(damaged == 0 ? "No record is damaged.\n"
                       : format_count(damaged, "damaged record") + "; --skip-damaged runs without them.\n");
  }
  return damaged == 0 ? 0 : 1;
}

}  // namespace

Command data_check_command() {
  return {"data check",
          "Read and decode every record; show counts, labels, sizes and each damaged record.",
          {"PATH"},
          {{"threads", "N", "worker threads (default: the cores that it may use)"}, json_option()},
          "data check /mnt/imagenet",
          check};
}

}  // namespace gradmark
