#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "data/tools/output_folder.h"

namespace gradmark {

struct ConvertOptions {
  // Either kind of shard.
  Packing packing = Packing::kTfRecord;
  int64_t shard_bytes = 140'000'000;
  uint64_t seed = 0;
  // The labels of a validation folder that has no class folders. By default, a file of a well-known name in the source.
  std::optional<fs::path> validation_labels;
};

// Packs image folders into shuffled shards: TFRecord with inception's keys and labels from 1, or WebDataset with labels
// from 0. Images are not re-encoded.
WriteSummary convert_data_set(const std::string& source, const fs::path& folder, const ConvertOptions& options,
                              int threads, const ProgressCallback& progress);

}  // namespace gradmark
