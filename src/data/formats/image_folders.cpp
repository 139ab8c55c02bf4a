#include "data/formats/image_folders.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/contains.h"
#include "base/text/units.h"
#include "data/storage/listing.h"

namespace gradmark {
namespace {

// Gives a file's class folder, or "" if it has none.
using ClassFolderOf = std::function<std::string(const std::string&)>;

std::string first_folder_of(const std::string& name) {
  const size_t slash = name.find('/');
  return slash == std::string::npos ? "" : name.substr(0, slash);
}

std::vector<std::string> class_folders_of(const std::vector<std::string>& names, const ClassFolderOf& class_folder) {
  std::set<std::string> seen;
  for (const std::string& name : names) seen.insert(class_folder(name));
  seen.erase("");
  return {seen.begin(), seen.end()};
}

// As Tiny ImageNet's val/images/ does.
bool only_holds_images(const std::string& folder) {
  return contains({"images", "image", "imgs", "img", "jpegimages", "data", "unknown", "unlabeled", "unlabelled"},
                  lower_case(folder));
}

void drop_labels(DataSet& set, const std::string& why) {
  set.labelled = false;
  set.class_folders.clear();
  for (DataFile& file : set.files) file.label = 0;
  set.why_unlabelled = why;
}

void note_what_is_unread(const FileTree& tree, DataSet& set) {
  set.leave_out(tree.others, "file", "not named as JPEG or PNG");
  if (!tree.repeated.empty()) {
    set.notes.push_back(fmt::format("{} left out, so that no image counts twice: {}",
                                    format_count(std::ssize(tree.repeated), "linked folder"), some_of(tree.repeated)));
  }
  if (!tree.too_deep.empty()) {
    set.notes.push_back(fmt::format("{} more than three folders down left out: {}",
                                    format_count(std::ssize(tree.too_deep), "folder"), some_of(tree.too_deep)));
  }
}

// Images in no class folder are left out if others have one.
std::optional<DataSet> image_set(const fs::path& folder, FileTree tree, const std::string& split,
                                 const ClassFolderOf& class_folder) {
  if (tree.images.empty()) return std::nullopt;
  DataSet set{DataFormat::kImages, split, folder};
  const std::vector<std::string> folders = set.class_folders = class_folders_of(tree.images, class_folder);
  if (folders.empty()) drop_labels(set, "the images are in no class folders");
  if (folders.size() == 1 && only_holds_images(folders[0]))
    drop_labels(set, fmt::format("the images' one folder, {}, names no class", folders[0]));
  std::vector<std::string> loose;
  set.files.reserve(tree.images.size());
  for (std::string& name : tree.images) {
    const std::string its_folder = class_folder(name);
    if (!folders.empty() && its_folder.empty()) {
      loose.push_back(std::move(name));
    } else {
      const auto place = std::ranges::lower_bound(folders, its_folder) - folders.begin();
      set.files.push_back({std::move(name), static_cast<int>(place)});
    }
  }
  set.leave_out(loose, "image", "outside the class folders");
  // Such as the archive that the folders came from.
  if (!folders.empty()) std::erase_if(tree.others, [&](const auto& name) { return class_folder(name).empty(); });
  note_what_is_unread(tree, set);
  return set;
}

// The class folders of the training split that lies beside a held-out split's folder. Empty if there is none.
std::vector<std::string> training_classes_beside(const DataSet& set) {
  const bool is_local = !is_object_url(set.path_of(0));
  const fs::path first = is_local ? fs::absolute(set.path_of(0)) : set.path_of(0);
  fs::path own = (set.folder.empty() ? first.parent_path().parent_path() : set.folder) / "";
  own = (is_local ? fs::absolute(own).lexically_normal() : own).parent_path();
  // Nothing lies beside a bucket.
  if (!is_local && !is_object_url(own.parent_path())) return {};
  if (!contains({"validation", "test"}, split_of_word(lower_case(own.filename().string())))) return {};
  for (const std::string& name : list_folder(own.parent_path()).folders) {
    if (split_of_word(lower_case(name)) != "train") continue;
    const fs::path train = own.parent_path() / name;
    // Numbers and synsets need no look at a million files.
    std::vector<std::string> folders = list_folder(train).folders;
    if (std::ranges::all_of(folders, [](const auto& folder) { return ClassIndex().find(folder).has_value(); }))
      return folders;
    const auto images = images_in_folder(train, "train");
    return images ? images->class_folders : std::vector<std::string>();
  }
  return {};
}

std::vector<std::string> leading_classes(std::vector<DataSet>& sets) {
  const auto leads = [](const DataSet& set) { return set.split == "train" && !set.class_folders.empty(); };
  if (const auto train = std::ranges::find_if(sets, leads); train != sets.end()) return train->class_folders;
  if (sets.size() == 1 && sets[0].format == DataFormat::kImages) {
    try {
      if (auto beside = training_classes_beside(sets[0]); !beside.empty()) return beside;
    } catch (const InputError& unreadable) {
      sets[0].notes.push_back(
          fmt::format("the classes are numbered without the training split's: {}", unreadable.what()));
    }
  }
  std::set<std::string> all;
  for (const DataSet& set : sets) all.insert(set.class_folders.begin(), set.class_folders.end());
  return {all.begin(), all.end()};
}

}  // namespace

std::optional<DataSet> images_in_folder(const fs::path& folder, const std::string& split) {
  return image_set(folder, walk_folder(folder), split, first_folder_of);
}

std::optional<DataSet> images_among(const std::vector<std::string>& files) {
  FileTree tree;
  for (const std::string& file : files) tree.add_file(file);
  const auto folder_of = [](const std::string& file) { return fs::path(file).parent_path().filename().string(); };
  const bool one_folder = class_folders_of(tree.images, folder_of).size() <= 1;
  return image_set({}, std::move(tree), "", [&](const std::string& file) { return one_folder ? "" : folder_of(file); });
}

void number_classes(std::vector<DataSet>& sets) {
  const ClassIndex trained(leading_classes(sets));
  ClassIndex all = trained;
  for (DataSet& set : sets) {
    if (set.class_folders.empty()) continue;
    std::vector<std::string> strangers = set.class_folders;
    std::erase_if(strangers, [&](const std::string& name) { return trained.find(name).has_value(); });
    if (strangers.size() == set.class_folders.size()) {
      drop_labels(set,
                  fmt::format("none of the images' folders ({}) is a class of the training split", some_of(strangers)));
      continue;
    }
    if (!strangers.empty()) {
      set.notes.push_back(fmt::format("{} that the training split lacks numbered after its classes: {}",
                                      format_count(std::ssize(strangers), "class folder"), some_of(strangers)));
    }
    std::vector<int> labels(set.class_folders.size());
    std::ranges::transform(set.class_folders, labels.begin(), [&](const std::string& name) { return all.add(name); });
    for (DataFile& file : set.files) file.label = labels[file.label];
  }
  for (DataSet& set : sets) set.classes = all;
}

}  // namespace gradmark
