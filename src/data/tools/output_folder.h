#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/io/files.h"
#include "data/tools/packing.h"

namespace gradmark {

// Told how much of the work is done, from 0 to 1. Calls come from any thread, but one at a time.
using ProgressCallback = std::function<void(double share)>;

struct WriteSummary {
  int64_t images = 0;
  int64_t files = 0;
  // Files that an earlier run had finished.
  int64_t files_kept = 0;
  int64_t bytes_written = 0;
  // Files of the source that are not in the data set, and what a user should know about how it was read.
  int64_t left_out = 0;
  std::vector<std::string> notes;
};

// One file of a data set that is being made.
struct PlannedFile {
  // Relative to the folder.
  std::string name;
  // It holds items `first` to `first + count - 1`.
  int64_t first = 0;
  int64_t count = 1;
};

// Shards named as inception's or WebDataset's are, with items `first` onwards spread evenly over them.
std::vector<PlannedFile> plan_shards(Packing packing, const std::string& split, int64_t first, int64_t items,
                                     int64_t shards);

struct OutputPlan {
  // All that decides the content. It is kept in the folder, and only a run with the same recipe may go on there.
  std::string recipe;
  std::vector<PlannedFile> files;
  double bytes_per_item = 0;
  Packing packing = Packing::kTfRecord;
  // An item's bytes, which are appended to its file. It is called on several threads.
  std::function<std::string(int64_t item)> make;
};

// Throws InputError if `folder` holds no set that is under way, and its disk has no room for a new one of this size.
void check_space_for_new_set(const fs::path& folder, double bytes);

// Writes the files that are not there yet. A file gets its name only when it is whole, and none is ever overwritten.
// Throws InputError, before writing, if the folder holds other data or lacks the space.
WriteSummary write_data_set(const fs::path& folder, const OutputPlan& plan, int threads,
                            const ProgressCallback& progress);

}  // namespace gradmark
