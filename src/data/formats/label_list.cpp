#include "data/formats/label_list.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/io/lines.h"
#include "base/text/text.h"
#include "data/formats/synsets.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

std::vector<Line> lines_of_list(const fs::path& file) {
  constexpr int64_t kLargestList = 200'000'000;
  if (!is_object_url(file)) return read_lines(file, kLargestList);
  // read_lines() knows the encodings that people save in, and takes only files.
  const Descriptor copy(::memfd_create("labels", MFD_CLOEXEC));
  if (!copy || !write_all(copy.get(), read_stored(file, kLargestList)))
    throw Error(fmt::format("cannot keep a copy of {}: {}", file.string(), errno_text(errno)));
  return read_lines(fmt::format("/proc/self/fd/{}", copy.get()), kLargestList);
}

}  // namespace

std::vector<int> read_label_list(const fs::path& file, const std::vector<std::string>& image_names,
                                 const ClassIndex& classes) {
  const auto refuse = [&](const std::string& cause) {
    throw InputError(
        fmt::format("{}: {}", file.string(), cause),
        "give one class, named as the training split's folders are, on each line in the order of the images' names; "
        "or on each line an image's name and then its class");
  };
  const auto key_of = [](const std::string& name) { return lower_case(fs::path(name).stem().string()); };
  const auto named_class = [&](const std::string& word) -> std::optional<int> {
    const auto label = class_number(word) ? std::nullopt : classes.find(word);
    if (label && class_of_synset(word) && classes.counts_from_one()) return *label + 1;
    return label;
  };
  std::vector<int> in_order;
  std::map<std::string, int> by_name;
  for (Line line : lines_of_list(file)) {
    std::ranges::replace_if(line.text, [](char c) { return c == ',' || c == ';' || c == '"'; }, ' ');
    std::vector<std::string> words = split_words(line.text);
    if (words.empty() || std::ranges::count(words, "imageid", lower_case) > 0) continue;
    // The columns may be the other way round.
    if (words.size() > 1 && named_class(words[0]) && !named_class(words[1])) words = {words.back(), words[0]};
    // A bare number is refused: the development kit's list of those numbers the classes in another order.
    auto label = named_class(words[words.size() > 1 ? 1 : 0]);
    if (!label && words.size() > 1) label = classes.find(words[1]);
    if (!label && words.size() > 1) label = class_number(words[1]);
    if (!label) {
      refuse(fmt::format("line {} names no class of the data set: {:?}", line.number, line.text.substr(0, 60)));
    }
    if (words.size() == 1) {
      in_order.push_back(label.value_or(0));
    } else if (by_name.emplace(key_of(words[0]), label.value_or(0)).first->second != label) {
      refuse(fmt::format("line {} gives {} a second, different label", line.number, words[0]));
    }
  }
  if (by_name.empty() && in_order.size() != image_names.size()) {
    refuse(fmt::format("it has {} labels for {} images", in_order.size(), image_names.size()));
  }
  if (by_name.empty()) return in_order;
  if (!in_order.empty()) refuse("some of its lines name an image and others do not");
  for (const std::string& name : image_names) {
    const auto found = by_name.find(key_of(name));
    if (found == by_name.end()) refuse(fmt::format("it has no label for {}", name));
    in_order.push_back(found->second);
  }
  return in_order;
}

}  // namespace gradmark
