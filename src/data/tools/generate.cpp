#include "data/tools/generate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/io/cache.h"
#include "base/math/random.h"
#include "data/formats/example.h"
#include "data/formats/tfrecord.h"
#include "data/formats/webdataset.h"
#include "data/image/photo.h"

namespace gradmark {
namespace {

// Raise it when the same options would give other bytes, so that old and new shards are never mixed.
constexpr int kGeneratorVersion = 1;

int label_of(const GenerateOptions& options, int64_t image) {
  return Random{options.seed, static_cast<uint64_t>(image), 1}.below(options.classes);
}

void plan_split(const GenerateOptions& options, const std::string& split, int64_t first, int64_t images,
                OutputPlan& plan) {
  if (images == 0) return;
  if (options.packing != Packing::kFolders) {
    const double shards = static_cast<double>(images) * plan.bytes_per_item / static_cast<double>(options.shard_bytes);
    const auto files =
        plan_shards(options.packing, split, first, images, std::clamp<int64_t>(std::llround(shards), 1, images));
    plan.files.insert(plan.files.end(), files.begin(), files.end());
    return;
  }
  for (int64_t image = first; image < first + images; ++image) {
    plan.files.push_back({fmt::format("{}/{:03}/{:08}.jpg", split, label_of(options, image), image), image});
  }
}

std::string recipe_of(const GenerateOptions& options) {
  std::string recipe =
      fmt::format("generate (version {}) --images {} --validation-images {} --classes {} --seed {}", kGeneratorVersion,
                  options.images, options.validation_images, options.classes, options.seed);
  if (options.packing != Packing::kTfRecord) recipe += fmt::format(" --format {}", options.packing);
  if (options.packing != Packing::kFolders) recipe += fmt::format(" --shard-size {}", options.shard_bytes);
  if (options.record_bytes) recipe += fmt::format(" --record-size {}", *options.record_bytes);
  return recipe;
}

}  // namespace

WriteSummary generate_data_set(const fs::path& folder, const GenerateOptions& options, int threads,
                               const ProgressCallback& progress) {
  // Two headers, the label's block, and half a block of padding.
  constexpr int64_t kTarOverhead = 1792;
  const int64_t each = options.mean_image_bytes() + (options.packing == Packing::kWebDataset ? kTarOverhead : 0);
  OutputPlan plan{
      .recipe = recipe_of(options), .bytes_per_item = static_cast<double>(each), .packing = options.packing};
  // Before planning, which lists every file and would take long for an absurd request.
  check_space_for_new_set(folder,
                          static_cast<double>(options.images + options.validation_images) * plan.bytes_per_item);
  plan_split(options, "train", 0, options.images, plan);
  plan_split(options, "validation", options.images, options.validation_images, plan);
  plan.make = [&](int64_t image) {
    const int label = label_of(options, image);
    const uint64_t key = Random{options.seed, static_cast<uint64_t>(image)}.next();
    Photo photo = options.record_bytes ? make_photo(key, label, *options.record_bytes) : make_photo(key, label);
    if (options.packing == Packing::kFolders) return std::move(photo.jpeg);
    if (options.packing == Packing::kWebDataset)
      return serialize_sample(fmt::format("{:08}", image), photo.jpeg, label);
    return frame_record(serialize_example(
        {.image = std::move(photo.jpeg), .label = label + 1, .file_name = fmt::format("{:08}.jpg", image)},
        photo.size));
  };
  return write_data_set(folder, plan, threads, progress);
}

fs::path sample_data(int threads, const ProgressCallback& progress) {
  fs::path folder = cache_folder() / fmt::format("sample-{}", kGeneratorVersion);
  // Few classes, so that the loss falls within a short run.
  generate_data_set(folder, {.images = 1024, .validation_images = 256, .classes = 10, .shard_bytes = 14'000'000},
                    threads, progress);
  return folder;
}

}  // namespace gradmark
