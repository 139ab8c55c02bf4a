#pragma once

#include <cstdint>
#include <optional>

#include "data/image/photo.h"
#include "data/tools/output_folder.h"

namespace gradmark {

struct GenerateOptions {
  int64_t images = 0;
  int64_t validation_images = 0;
  int classes = 1000;
  uint64_t seed = 0;
  Packing packing = Packing::kTfRecord;
  int64_t shard_bytes = 140'000'000;
  // Of every image. Otherwise they vary as ImageNet's do.
  std::optional<int64_t> record_bytes;

  int64_t mean_image_bytes() const { return record_bytes.value_or(kMeanPhotoBytes); }
};

// An ImageNet-shaped set of made-up photos. The same options give the same bytes, on any number of threads.
WriteSummary generate_data_set(const fs::path& folder, const GenerateOptions& options, int threads,
                               const ProgressCallback& progress);

// The folder of `--data sample` in the user's cache, made or completed first if need be.
fs::path sample_data(int threads, const ProgressCallback& progress);

}  // namespace gradmark
