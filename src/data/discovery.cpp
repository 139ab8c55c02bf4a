#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/units.h"
#include "data/data_set.h"
#include "data/labels.h"
#include "data/tfrecord.h"

// Finds out what a path holds. It implements find_data_sets() of data_set.h.
namespace gradmark {
namespace {

constexpr std::string_view kLookedFor =
    "looked for TFRecord shards (train-00000-of-01024, *.tfrecord), folders of JPEG or PNG images by class, "
    "IDX files (*-images-idx3-ubyte) and CIFAR-10's data_batch_*.bin, also under train/ and validation/";

struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> folders;
};

// Sorted, without hidden entries. It asks for no file's status unless the listing lacks its type.
Listing list(const fs::path& folder) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (name.starts_with('.') || name == "lost+found" || name == "__MACOSX") continue;
    std::error_code ignored;
    (entry->is_directory(ignored) ? listing.folders : listing.files).push_back(std::move(name));
  }
  if (error) {
    throw InputError(fmt::format("cannot list {}: {}", folder.string(), error.message()),
                     "check that your user may read it");
  }
  std::ranges::sort(listing.files);
  std::ranges::sort(listing.folders);
  return listing;
}

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

bool is_image_name(const std::string& name) { return ends_with_any(lower_case(name), {".jpg", ".jpeg", ".png"}); }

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
  } catch (const Error&) {
    return false;
  }
}

// By name where that is telling, so that an empty or damaged shard still counts; otherwise by content.
std::optional<DataFormat> format_of(const fs::path& file) {
  std::string name = lower_case(file.filename().string());
  if (is_image_name(name)) return DataFormat::kImages;
  if (ends_with_any(name, {".gz", ".gzip", ".zlib", ".zz", ".z"})) name.erase(name.rfind('.'));
  if (name.ends_with("idx3-ubyte")) return DataFormat::kIdx;
  if (name == "test_batch.bin" || (name.starts_with("data_batch_") && name.ends_with(".bin")))
    return DataFormat::kCifar;
  if (ends_with_any(name, {".idx", ".index", ".json", ".txt", ".csv", ".md", ".xml", "-ubyte"})) return std::nullopt;
  const bool named = shard_total(name) || ends_with_any(name, {".tfrecord", ".tfrecords", ".tfrec", ".record"});
  return named || holds_records(file) ? std::optional(DataFormat::kTfRecord) : std::nullopt;
}

std::string split_of_word(const std::string& word) {
  if (word == "train" || word == "training") return "train";
  if (word == "validation" || word == "val" || word == "valid" || word == "eval") return "validation";
  return word == "test" || word == "testing" ? "test" : "";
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
  for (const std::string& name : names) {
    const auto format = format_of(folder / name);
    if (!format || format == DataFormat::kImages || format != chosen.value_or(*format)) continue;
    // An archive may lie beside what was unpacked from it.
    if (name.ends_with(".gz") && std::ranges::binary_search(names, name.substr(0, name.size() - 3))) continue;
    chosen = format;
    const std::string its_split = split.empty() ? split_of_file(name, *format) : split;
    by_split.try_emplace(its_split, DataSet{*format, its_split, folder}).first->second.files.push_back({name});
  }
  std::vector<DataSet> sets;
  for (auto& [name, set] : by_split) {
    note_missing_shards(set);
    sets.push_back(std::move(set));
  }
  return sets;
}

void collect_images(const fs::path& folder, const std::string& prefix, int depth, std::vector<std::string>& names) {
  const Listing listing = list(folder / prefix);
  for (const std::string& file : listing.files) {
    if (is_image_name(file)) names.push_back(prefix + file);
  }
  // The limit also ends loops of symbolic links.
  if (depth == 0) return;
  for (const std::string& inner : listing.folders) collect_images(folder, prefix + inner + "/", depth - 1, names);
}

// `class_folder` gives an image's class folder, or "" if it has none. Images in none are dropped if others have one.
std::vector<DataSet> image_set(const fs::path& folder, std::vector<std::string> names, const std::string& split,
                               const std::function<std::string(const std::string&)>& class_folder) {
  if (names.empty()) return {};
  DataSet set{DataFormat::kImages, split, folder};
  std::set<std::string> seen;
  for (const std::string& name : names) seen.insert(class_folder(name));
  seen.erase("");
  const std::vector<std::string> folders(seen.begin(), seen.end());
  const std::vector<int> classes = classes_of_folders(folders);
  set.labelled = !folders.empty();
  set.files.reserve(names.size());
  for (std::string& name : names) {
    const std::string its_folder = class_folder(name);
    if (set.labelled && its_folder.empty()) continue;
    const int label = set.labelled ? classes[std::ranges::lower_bound(folders, its_folder) - folders.begin()] : 0;
    set.files.push_back({std::move(name), label});
  }
  if (!set.labelled) set.notes.emplace_back("the images are in no class folders, so they are given arbitrary labels");
  if (const auto loose = std::ssize(names) - std::ssize(set.files); loose > 0) {
    set.notes.push_back(fmt::format("{} outside the class folders left out", format_count(loose, "image")));
  }
  std::vector<DataSet> sets;
  sets.push_back(std::move(set));
  return sets;
}

std::vector<DataSet> in_folder(const fs::path& folder, const std::string& split, int depth) {
  const Listing listing = list(folder);
  std::vector<DataSet> sets = packed_sets(folder, listing.files, split);
  for (const std::string& inner : listing.folders) {
    const std::string its_split = split_of_word(lower_case(inner));
    if (!split.empty() || its_split.empty() || std::ranges::count(sets, its_split, &DataSet::split) > 0) continue;
    for (DataSet& set : in_folder(folder / inner, its_split, depth)) sets.push_back(std::move(set));
  }
  // TFDS keeps its shards in NAME/VERSION/, and archives unpack into one folder.
  if (sets.empty() && listing.folders.size() == 1 && depth > 0) {
    sets = in_folder(folder / listing.folders[0], split, depth - 1);
    if (sets.size() == 1 && !sets[0].labelled) sets.clear();
  }
  if (!sets.empty()) return sets;
  std::vector<std::string> names;
  collect_images(folder, "", 3, names);
  return image_set(folder, std::move(names), split, [](const std::string& name) {
    const size_t slash = name.find('/');
    return slash == std::string::npos ? "" : name.substr(0, slash);
  });
}

std::vector<std::string> expand(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> files;
  if (::glob(pattern.c_str(), GLOB_MARK | GLOB_NOSORT, nullptr, &found) == 0) {
    files.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
  std::erase_if(files, [](const std::string& file) { return file.ends_with('/'); });
  std::ranges::sort(files);
  return files;
}

std::vector<DataSet> in_files(std::vector<std::string> files) {
  std::vector<DataSet> sets = packed_sets({}, files, "");
  if (!sets.empty()) return sets;
  std::erase_if(files, [](const std::string& file) { return !is_image_name(file); });
  const auto folder_of = [](const std::string& file) { return fs::path(file).parent_path().filename().string(); };
  const bool one_folder =
      std::ranges::all_of(files, [&](const auto& file) { return folder_of(file) == folder_of(files[0]); });
  return image_set({}, files, "", [&](const std::string& file) { return one_folder ? "" : folder_of(file); });
}

}  // namespace

std::vector<DataSet> find_data_sets(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  std::vector<DataSet> sets;
  if (fs::is_directory(status)) {
    sets = in_folder(path, "", 3);
  } else if (fs::exists(status)) {
    open_for_reading(path);
    sets = in_files({path});
  } else if (path.find_first_of("*?[") != std::string::npos) {
    sets = in_files(expand(path));
  } else {
    const auto guess = closest(path, {"synthetic", "sample"});
    throw InputError(fmt::format("cannot read {}: {}", path, error.message()),
                     guess ? fmt::format("did you mean '{}'?", *guess) : std::string(kLookedFor));
  }
  if (sets.empty()) throw InputError(fmt::format("no data found in {}", path), std::string(kLookedFor));
  return sets;
}

}  // namespace gradmark
