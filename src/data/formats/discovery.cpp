#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "base/text/units.h"
#include "data/formats/data_set.h"
#include "data/formats/image_folders.h"
#include "data/formats/tfrecord.h"
#include "data/formats/webdataset.h"
#include "data/storage/listing.h"
#include "data/storage/patterns.h"
#include "data/storage/store.h"

// Finds out what a path holds. It implements find_data_sets() of data_set.h.
namespace gradmark {
namespace {

constexpr std::string_view kLookedFor =
    "looked for TFRecord shards (train-00000-of-01024, *.tfrecord), WebDataset shards (*.tar), folders of JPEG or "
    "PNG images by class, IDX files (*-images-idx3-ubyte) and CIFAR-10's data_batch_*.bin, also under train/ and "
    "validation/";

// The N of "...-00017-of-N".
std::optional<int64_t> shard_total(std::string_view name) {
  const size_t at = name.rfind("-of-");
  return at == std::string_view::npos ? std::nullopt : parse_number<int64_t>(name.substr(at + 4));
}

bool holds_records(const fs::path& file) {
  try {
    std::unique_ptr<ByteStream> stream = open_file(file);
    if (starts_with_record(stream->peek())) return true;
    return looks_compressed(stream->peek()) && starts_with_record(inflate(std::move(stream))->peek());
  } catch (const CorruptRecord&) {
    return false;
  } catch (const Error&) {
    // A store that fails now may not fail later, and the set would lack this shard.
    if (is_object_url(file)) throw;
    return false;
  }
}

bool is_tar_name(const std::string& name) { return ends_with_any(lower_case(name), {".tar", ".tar.gz", ".tgz"}); }

// By name where that is telling, so that an empty or damaged shard still counts; otherwise by content.
std::optional<DataFormat> format_of(const fs::path& file) {
  std::string name = lower_case(file.filename().string());
  if (is_image_name(name)) return DataFormat::kImages;
  if (is_tar_name(name)) return DataFormat::kWebDataset;
  if (ends_with_any(name, {".gz", ".gzip", ".zlib", ".zz", ".z"})) name.erase(name.rfind('.'));
  if (name.ends_with("idx3-ubyte")) return DataFormat::kIdx;
  if (name == "test_batch.bin" || (name.starts_with("data_batch_") && name.ends_with(".bin")))
    return DataFormat::kCifar;
  if (is_metadata_name(name) || name.ends_with("-ubyte")) return std::nullopt;
  const bool named = shard_total(name) || ends_with_any(name, {".tfrecord", ".tfrecords", ".tfrec", ".record"});
  return named || holds_records(file) ? std::optional(DataFormat::kTfRecord) : std::nullopt;
}

// The last telling word wins: "my-test-set-train-00000" is train.
std::string split_of_file(const std::string& file, DataFormat format) {
  std::string name = lower_case(fs::path(file).filename().string());
  if (format == DataFormat::kCifar) return name.starts_with("test") ? "test" : "train";
  if (name.starts_with("t10k")) return "test";
  std::ranges::replace_if(name, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  std::string split;
  for (const std::string& word : split_words(name)) {
    if (std::string named = split_of_word(word); !named.empty()) split = std::move(named);
  }
  return split;
}

void note_missing_shards(DataSet& set) {
  const auto total = shard_total(set.files[0].name);
  if (total && *total > std::ssize(set.files)) {
    set.notes.push_back(
        fmt::format("only {} of the {} shards that the names speak of are read", set.files.size(), *total));
  }
}

// Files that hold many records each, by split. `split` is the one that their folder stands for, if any.
std::vector<DataSet> packed_sets(const fs::path& folder, const std::vector<std::string>& names,
                                 const std::string& split) {
  std::map<std::string, DataSet> by_split;
  std::optional<DataFormat> chosen;
  std::vector<std::string> strangers;
  for (const std::string& name : names) {
    const auto format = format_of(folder / name);
    if (!format) continue;
    if (format == DataFormat::kImages || format != chosen.value_or(*format)) {
      strangers.push_back(name);
      continue;
    }
    // An archive may lie beside what was unpacked from it.
    if (name.ends_with(".gz") && std::ranges::binary_search(names, name.substr(0, name.size() - 3))) continue;
    chosen = format;
    const std::string its_split = split.empty() ? split_of_file(name, *format) : split;
    by_split.try_emplace(its_split, DataSet{*format, its_split, folder}).first->second.files.push_back({name});
  }
  std::vector<DataSet> sets;
  for (auto& [name, set] : by_split) {
    note_missing_shards(set);
    set.leave_out(strangers, "file", fmt::format("of another format than {}", set.format));
    sets.push_back(std::move(set));
  }
  return sets;
}

// What the first shard with a sample shows.
ShardContent content_of(const DataSet& set) {
  constexpr int64_t kMostShards = 4;
  for (int64_t file = 0; file < std::min(kMostShards, std::ssize(set.files)); ++file) {
    try {
      const ShardContent content = look_into_shard(open_file(set.path_of(file)));
      if (content.has_images || content.has_labels) return content;
    } catch (const InputError&) {
      if (is_object_url(set.path_of(file))) throw;
      // If these are the shards to read, that will fail in the same way.
    }
  }
  return {};
}

// The sets that some files hold. A tar file may well be the archive that the data beside it was unpacked from.
struct PackedFiles {
  PackedFiles(const fs::path& folder, std::vector<std::string> names, const std::string& split) {
    std::vector<std::string> tars;
    std::ranges::copy_if(names, std::back_inserter(tars), is_tar_name);
    std::erase_if(names, is_tar_name);
    sure = packed_sets(folder, names, split);
    if (!sure.empty()) return;
    doubtful = packed_sets(folder, tars, split);
    std::erase_if(names, std::not_fn(is_image_name));
    bool has_samples = false;
    for (DataSet& set : doubtful) {
      const ShardContent content = content_of(set);
      has_samples |= content.has_labels;
      set.labelled = content.has_labels || !content.has_images;
      if (!set.labelled) set.why_unlabelled = "the samples have no .cls file";
      set.leave_out(names, "file", "of another format than webdataset");
    }
    if (has_samples) sure = std::exchange(doubtful, {});
  }

  std::vector<DataSet> sure;
  // Tar files in which no label was seen. They are read only if there is nothing else.
  std::vector<DataSet> doubtful;
};

std::vector<DataSet> as_sets(std::optional<DataSet> set) {
  std::vector<DataSet> sets;
  if (set) sets.push_back(std::move(*set));
  return sets;
}

// A class may well be called "train". Its folder is then taken for a split, and the other classes are not read.
void note_images_beside(const fs::path& folder, const Listing& listing, std::vector<DataSet>& sets) {
  if (sets.empty() || std::ranges::any_of(sets, &DataSet::labelled)) return;
  std::vector<std::string> names;
  for (const std::string& inner : listing.folders) {
    if (!split_of_word(lower_case(inner)).empty()) continue;
    for (const std::string& file : list_folder(folder / inner).files) {
      if (is_image_name(file)) names.push_back(fmt::format("{}/{}", inner, file));
    }
  }
  for (DataSet& set : sets) set.leave_out(names, "image", "beside the splits' folders");
}

std::vector<DataSet> in_folder(const fs::path& folder, const std::string& split, int depth) {
  const Listing listing = list_folder(folder);
  PackedFiles packed(folder, listing.files, split);
  std::vector<DataSet> sets = std::move(packed.sure);
  std::vector<std::string> empty_splits;
  for (const std::string& inner : listing.folders) {
    const std::string its_split = split_of_word(lower_case(inner));
    if (!split.empty() || its_split.empty()) continue;
    if (const auto taken = std::ranges::find(sets, its_split, &DataSet::split); taken != sets.end()) {
      taken->notes.push_back(
          fmt::format("{}/ left out, since the {} split is read from {}", inner, its_split, taken->folder.string()));
      continue;
    }
    std::vector<DataSet> found = in_folder(folder / inner, its_split, depth);
    if (found.empty()) empty_splits.push_back(inner + "/");
    std::ranges::move(found, std::back_inserter(sets));
  }
  for (DataSet& set : sets) {
    if (!empty_splits.empty()) set.notes.push_back("nothing that gradmark reads is in " + some_of(empty_splits));
  }
  note_images_beside(folder, listing, sets);
  // TFDS keeps its shards in NAME/VERSION/, and archives unpack into one folder.
  if (sets.empty() && listing.folders.size() == 1 && depth > 0 && !leads_up(folder / listing.folders[0], folder)) {
    sets = in_folder(folder / listing.folders[0], split, depth - 1);
    if (sets.size() == 1 && !sets[0].labelled && sets[0].format == DataFormat::kImages) sets.clear();
    std::vector<std::string> loose;
    std::ranges::copy_if(listing.files, std::back_inserter(loose), is_image_name);
    for (DataSet& set : sets) set.leave_out(loose, "image", fmt::format("outside {}/", listing.folders[0]));
  }
  if (sets.empty()) sets = as_sets(images_in_folder(folder, split));
  return sets.empty() ? std::move(packed.doubtful) : std::move(sets);
}

std::vector<DataSet> in_files(const std::vector<std::string>& files) {
  PackedFiles packed({}, files, "");
  if (!packed.sure.empty()) return std::move(packed.sure);
  std::vector<DataSet> sets = as_sets(images_among(files));
  return sets.empty() ? std::move(packed.doubtful) : std::move(sets);
}

[[noreturn]] void refuse_absent(const std::string& path) {
  if (is_object_url(path))
    throw InputError(fmt::format("cannot read {}: no object has that name, or lies under it", path),
                     std::string(kLookedFor));
  if (const size_t colon = path.find("://"); colon != std::string::npos) {
    throw InputError(fmt::format("gradmark does not read {}:// paths", path.substr(0, colon)),
                     "mount that storage; or if it speaks S3, write s3://BUCKET/PREFIX and set AWS_ENDPOINT_URL");
  }
  std::error_code error;
  std::ignore = fs::status(path, error);
  const auto guess = closest(path, {"synthetic", "sample"});
  throw InputError(fmt::format("cannot read {}: {}", path, error.message()),
                   guess ? fmt::format("did you mean '{}'?", *guess) : std::string(kLookedFor));
}

}  // namespace

std::vector<DataSet> find_data_sets(const std::string& path) {
  const bool is_pattern = has_brace_range(path) || has_wildcard(path);
  const PathKind kind = is_pattern && is_object_url(path) ? PathKind::kAbsent : kind_of_path(path);
  std::vector<DataSet> sets;
  if (kind == PathKind::kFolder) {
    sets = in_folder(path, "", 3);
  } else if (kind == PathKind::kFile) {
    open_file(path);
    sets = in_files({path});
  } else if (is_pattern) {
    sets = in_files(files_matching(path));
  } else {
    refuse_absent(path);
  }
  if (sets.empty()) {
    const std::vector<std::string> others = (kind == PathKind::kFolder ? walk_folder(path) : FileTree()).others;
    throw InputError(fmt::format("no data found in {}{}", path, others.empty() ? "" : ", only " + some_of(others)),
                     std::string(kLookedFor));
  }
  number_classes(sets);
  return sets;
}

}  // namespace gradmark
