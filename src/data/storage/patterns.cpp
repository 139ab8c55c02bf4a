#include "data/storage/patterns.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "base/error.h"
#include "base/process/threads.h"
#include "base/text/text.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

constexpr int64_t kMostNames = 1'000'000;
constexpr int64_t kMostNameBytes = 200'000'000;

struct BraceRange {
  // Of the braces, in the pattern.
  size_t open = 0;
  size_t close = 0;
  int64_t low = 0;
  int64_t high = 0;
  size_t digits = 0;
};

std::optional<BraceRange> first_brace_range(std::string_view pattern) {
  for (size_t open = pattern.find('{'); open != std::string_view::npos; open = pattern.find('{', open + 1)) {
    const size_t close = pattern.find_first_not_of("0123456789.", open + 1);
    if (close == std::string_view::npos || pattern[close] != '}') continue;
    const std::string_view inner = pattern.substr(open + 1, close - open - 1);
    const size_t dots = inner.find("..");
    if (dots == std::string_view::npos) continue;
    const std::string_view from = inner.substr(0, dots);
    const std::string_view to = inner.substr(dots + 2);
    const auto first = parse_number<int64_t>(from);
    const auto last = parse_number<int64_t>(to);
    if (!first || !last) continue;
    const bool is_padded = (from.size() > 1 && from[0] == '0') || (to.size() > 1 && to[0] == '0');
    return BraceRange{open, close, std::min(*first, *last), std::max(*first, *last),
                      is_padded ? std::max(from.size(), to.size()) : 0};
  }
  return std::nullopt;
}

void add_local_matches(const std::string& pattern, std::vector<std::string>& files) {
  glob_t found{};
  if (::glob(pattern.c_str(), GLOB_MARK | GLOB_NOSORT, nullptr, &found) == 0) {
    std::copy_if(found.gl_pathv, found.gl_pathv + found.gl_pathc, std::back_inserter(files),
                 [](std::string_view file) { return !file.ends_with('/'); });
  }
  ::globfree(&found);
}

// `folder` has its last slash, and is taken as it stands.
void add_matching_objects(const std::string& folder, const std::string& pattern, std::vector<std::string>& files) {
  const size_t slash = pattern.find('/');
  const std::string first = pattern.substr(0, slash);
  const bool is_last = slash == std::string::npos;
  if (!is_last && !has_wildcard(first))
    return add_matching_objects(folder + first + "/", pattern.substr(slash + 1), files);
  const Listing listing = list_folder(folder);
  for (const std::string& name : is_last ? listing.files : listing.folders) {
    if (::fnmatch(first.c_str(), name.c_str(), 0) != 0) continue;
    if (is_last) {
      files.push_back(folder + name);
    } else {
      add_matching_objects(folder + name + "/", pattern.substr(slash + 1), files);
    }
  }
}

void check_all_there(const std::vector<std::string>& files) {
  std::vector<uint8_t> is_there(files.size(), 1);
  try {
    for_each_in_parallel(std::ssize(files), kLookUpsAtOnce, [&](int64_t index) {
      is_there[index] = static_cast<uint8_t>(store_of(files[index]).size(files[index]).has_value());
      // So as not to ask after a million more.
      if (is_there[index] == 0) throw std::out_of_range(files[index]);
    });
  } catch (const std::out_of_range&) {
    throw InputError(fmt::format("cannot read {}: the range names it, and there is no such file",
                                 files[std::ranges::find(is_there, 0) - is_there.begin()]),
                     "check the range's ends, and its number of digits");
  }
}

}  // namespace

bool has_brace_range(const std::string& pattern) { return first_brace_range(pattern).has_value(); }

bool has_wildcard(const std::string& pattern) { return pattern.find_first_of("*?[") != std::string::npos; }

std::vector<std::string> expand_brace_ranges(const std::string& pattern) {
  const int64_t most = std::min(kMostNames, kMostNameBytes / (std::ssize(pattern) + 1));
  std::vector<std::string> names{""};
  std::string_view rest = pattern;
  while (const auto range = first_brace_range(rest)) {
    if (range->high - range->low >= most / std::ssize(names))
      throw InputError(pattern + " stands for too many files", "check the range's ends; a million is the limit");
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (int64_t i = 0; i <= range->high - range->low; ++i)
        longer.push_back(fmt::format("{}{}{:0{}}", name, rest.substr(0, range->open), range->low + i, range->digits));
    }
    names = std::move(longer);
    rest.remove_prefix(range->close + 1);
  }
  for (std::string& name : names) name += rest;
  return names;
}

std::vector<std::string> files_matching(const std::string& pattern) {
  std::vector<std::string> names = expand_brace_ranges(pattern);
  std::vector<std::string> files;
  if (has_wildcard(pattern)) {
    for (const std::string& name : names) {
      if (!is_object_url(name)) {
        add_local_matches(name, files);
      } else {
        const size_t key = std::min(name.find('/', name.find("//") + 2), name.size());
        add_matching_objects(name.substr(0, key) + "/", name.substr(std::min(key + 1, name.size())), files);
      }
    }
  } else {
    // This says more than a look at its size would, if the bucket is not there or the keys are wrong.
    kind_of_path(names[0]);
    check_all_there(names);
    files = std::move(names);
  }
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());
  return files;
}

}  // namespace gradmark
