#include "data/storage/listing.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/process/threads.h"
#include "base/text/text.h"

namespace gradmark {
namespace {

constexpr int kDeepestFolder = 3;

fs::path real_path(const fs::path& folder) {
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  return error ? folder : real;
}

class TreeWalker {
 public:
  explicit TreeWalker(fs::path root) : root_(std::move(root)), real_root_(real_path(root_)) {}

  FileTree walk() && {
    enter("", real_root_, list_folder(root_), kDeepestFolder);
    return std::move(tree_);
  }

 private:
  // Whether a link leads above the root, or to a folder that the walk comes to under its own name.
  bool leads_back(const fs::path& target) const {
    const auto [own, root] = std::ranges::mismatch(target, real_root_);
    if (own == target.end()) return true;
    return root == real_root_.end() && std::distance(own, target.end()) <= kDeepestFolder &&
           std::none_of(own, target.end(), [](const fs::path& part) { return is_hidden_name(part.string()); });
  }

  // The first few of these folders, at once. A thousand classes would otherwise take minutes in an object store.
  std::vector<Listing> list_some(const std::string& prefix, std::span<const std::string> folders) const {
    std::vector<Listing> listings(std::min<size_t>(kLookUpsAtOnce, folders.size()));
    for_each_in_parallel(std::ssize(listings), kLookUpsAtOnce,
                         [&](int64_t index) { listings[index] = list_folder(root_ / (prefix + folders[index])); });
    return listings;
  }

  void enter(const std::string& prefix, const fs::path& real, const Listing& listing, int depth) {
    for (const std::string& file : listing.files) tree_.add_file(prefix + file);
    std::vector<Listing> ahead;
    for (size_t index = 0; index < listing.folders.size(); ++index) {
      const std::string& inner = listing.folders[index];
      const bool lists_ahead = depth > 0 && is_object_url(root_);
      if (lists_ahead && index % kLookUpsAtOnce == 0)
        ahead = list_some(prefix, std::span(listing.folders).subspan(index));
      const bool is_link = listing.links.contains(inner);
      const fs::path target = is_link ? real_path(real / inner) : real / inner;
      if ((is_link && leads_back(target)) || entered_.contains(target)) {
        tree_.repeated.push_back(prefix + inner);
      } else if (depth == 0) {
        tree_.too_deep.push_back(prefix + inner);
      } else {
        entered_.insert(target);
        const std::string its_prefix = prefix + inner + "/";
        const Listing own = lists_ahead ? std::move(ahead[index % kLookUpsAtOnce]) : list_folder(root_ / its_prefix);
        enter(its_prefix, target, own, depth - 1);
      }
    }
  }

  fs::path root_;
  fs::path real_root_;
  std::set<fs::path> entered_;
  FileTree tree_;
};

}  // namespace

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

bool is_image_name(const std::string& name) { return ends_with_any(lower_case(name), {".jpg", ".jpeg", ".png"}); }

bool is_metadata_name(const std::string& name) {
  return ends_with_any(lower_case(name), {".idx", ".index", ".json", ".jsonl", ".txt", ".csv", ".md", ".xml", ".yaml",
                                          "thumbs.db", "desktop.ini", "readme", "license"});
}

std::string split_of_word(const std::string& word) {
  if (word == "train" || word == "training") return "train";
  if (word == "validation" || word == "val" || word == "valid" || word == "eval") return "validation";
  return word == "test" || word == "testing" ? "test" : "";
}

bool leads_up(const fs::path& inner, const fs::path& folder) {
  const fs::path target = real_path(inner);
  const fs::path own = real_path(folder);
  return std::ranges::mismatch(target, own).in1 == target.end();
}

void FileTree::add_file(std::string name) {
  if (is_image_name(name)) {
    images.push_back(std::move(name));
  } else if (!is_metadata_name(name)) {
    others.push_back(std::move(name));
  }
}

FileTree walk_folder(const fs::path& folder) { return TreeWalker(folder).walk(); }

std::string some_of(const std::vector<std::string>& names) {
  constexpr int kShown = 3;
  if (names.size() <= kShown) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + kShown}, ", "), names.size() - kShown);
}

}  // namespace gradmark
