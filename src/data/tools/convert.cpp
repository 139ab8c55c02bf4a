#include "data/tools/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/math/random.h"
#include "base/text/units.h"
#include "data/formats/data_set.h"
#include "data/formats/example.h"
#include "data/formats/label_list.h"
#include "data/formats/synsets.h"
#include "data/formats/tfrecord.h"
#include "data/formats/webdataset.h"
#include "data/image/image.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

fs::path label_list_for(const DataSet& set, const ConvertOptions& options) {
  if (set.split == "validation" && options.validation_labels) return *options.validation_labels;
  for (const char* name : {"synset_labels.txt", "imagenet_2012_validation_synset_labels.txt", "LOC_val_solution.csv",
                           "val_annotations.txt"}) {
    for (const fs::path& folder : {set.folder.parent_path(), set.folder}) {
      if (set.split == "validation" && store_of(folder).size(folder / name)) return folder / name;
    }
  }
  throw InputError(
      fmt::format("the images in {} have no labels: {}", set.path_of(0).parent_path().string(), set.why_unlabelled),
      "put them in one folder for each class; for a flat validation folder, give --validation-labels FILE");
}

void label_from_list(DataSet& set, const fs::path& list) {
  std::vector<std::string> names;
  names.reserve(set.files.size());
  for (const DataFile& file : set.files) names.push_back(file.name);
  const std::vector<int> labels = read_label_list(list, names, set.classes);
  for (size_t i = 0; i < labels.size(); ++i) set.files[i].label = labels[i];
  if (const auto [least, most] = std::ranges::minmax(labels); least >= 1 && most == 1000) set.label_offset = 1;
  set.notes.push_back("the labels are from " + list.string());
}

// Gives each split its labels, and drops a test split that has none: ImageNet's are not public.
void settle_labels(std::vector<DataSet>& sets, const ConvertOptions& options, WriteSummary& said) {
  if (options.validation_labels && sets[0].split.empty() && !sets[0].labelled) sets[0].split = "validation";
  const auto takes_list = [](const DataSet& set) { return set.split == "validation" && !set.labelled; };
  if (options.validation_labels && std::ranges::none_of(sets, takes_list))
    said.notes.emplace_back("--validation-labels is not used, since no validation images lack class folders");
  const auto is_dropped = [has_others = sets.size() > 1](const DataSet& set) {
    return has_others && set.split == "test" && !set.labelled;
  };
  for (DataSet& set : sets) {
    set.label_offset = set.classes.counts_from_one() ? 1 : 0;
    if (is_dropped(set)) {
      set.left_out += std::ssize(set.files);
      set.notes.push_back(format_count(std::ssize(set.files), "image") + " with no labels left out");
    } else if (!set.labelled) {
      label_from_list(set, label_list_for(set, options));
    }
    said.left_out += set.left_out;
    for (const std::string& note : set.notes) said.notes.push_back(set.split.empty() ? note : set.split + ": " + note);
  }
  std::erase_if(sets, is_dropped);
}

std::string pack(Packing packing, const fs::path& file, int64_t item, int label) {
  Record record{.bytes = read_stored(file, kLargestRecord)};
  Size size;
  try {
    size = Decoder().open(record);
  } catch (const CorruptRecord& damage) {
    throw Error(
        fmt::format("{}: {}", file.string(), damage.what()),
        "replace it and run this again, which keeps the finished shards; `gradmark data check` lists all such files");
  }
  // Not the image's name, which may hold dots, or be another class's too.
  if (packing == Packing::kWebDataset) return serialize_sample(fmt::format("{:08}", item), record.bytes, label);
  const std::string folder = file.parent_path().filename().string();
  return frame_record(serialize_example({.image = std::move(record.bytes),
                                         .label = label + 1,
                                         .synset = class_of_synset(folder) == label ? folder : "",
                                         .file_name = file.filename().string()},
                                        size));
}

}  // namespace

WriteSummary convert_data_set(const std::string& source, const fs::path& folder, const ConvertOptions& options,
                              int threads, const ProgressCallback& progress) {
  std::vector<DataSet> sets = find_data_sets(source);
  if (sets[0].format != DataFormat::kImages) {
    throw InputError(fmt::format("{} holds {} data, and convert takes folders of images", source, sets[0].format),
                     "gradmark reads it as it is: give it to --data");
  }
  WriteSummary said;
  settle_labels(sets, options, said);

  OutputPlan plan{.packing = options.packing};
  std::vector<std::pair<const DataSet*, const DataFile*>> items;
  uint64_t digest = 0;
  double bytes = 0;
  for (DataSet& set : sets) {
    // Otherwise each shard would hold one or two classes, and no reader's shuffle could make up for that.
    if (set.split != "validation") Random{options.seed}.shuffle(set.files);
    const int64_t count = std::ssize(set.files);
    const double its_bytes = set.bytes();
    const int64_t shards =
        std::clamp<int64_t>(std::llround(its_bytes / static_cast<double>(options.shard_bytes)), 1, count);
    const auto files =
        plan_shards(options.packing, set.split.empty() ? "train" : set.split, std::ssize(items), count, shards);
    plan.files.insert(plan.files.end(), files.begin(), files.end());
    bytes += its_bytes;
    for (const DataFile& file : set.files) {
      items.emplace_back(&set, &file);
      digest = Random{digest, masked_crc(file.name), static_cast<uint64_t>(file.label)}.next();
    }
  }
  plan.recipe = fmt::format("convert {} images (names and labels {:016x}) into {} shards --shard-size {} --seed {}",
                            items.size(), digest, plan.files.size(), options.shard_bytes, options.seed);
  if (options.packing != Packing::kTfRecord) plan.recipe += fmt::format(" --format {}", options.packing);
  plan.bytes_per_item = bytes / static_cast<double>(items.size());
  plan.make = [&](int64_t item) {
    const auto [set, file] = items[item];
    return pack(options.packing, set->folder / file->name, item, file->label - set->label_offset);
  };
  WriteSummary summary = write_data_set(folder, plan, threads, progress);
  summary.left_out = said.left_out;
  summary.notes = std::move(said.notes);
  return summary;
}

}  // namespace gradmark
