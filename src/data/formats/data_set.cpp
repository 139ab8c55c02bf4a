#include "data/formats/data_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "base/process/threads.h"
#include "base/text/units.h"
#include "data/formats/labels.h"
#include "data/formats/tfrecord.h"
#include "data/storage/listing.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

DataSet& choose_split(std::vector<DataSet>& sets, const DataRequest& request) {
  std::vector<std::string> wanted{"train", ""};
  if (request.for_inference) wanted = {"validation", "test", "", "train"};
  if (request.split) wanted = {*request.split};
  // MNIST and CIFAR-10 call their held-out split "test".
  if (request.split == "validation") wanted.emplace_back("test");
  for (const std::string& split : wanted) {
    const auto found = std::ranges::find(sets, split, &DataSet::split);
    if (found != sets.end()) return *found;
  }
  // Someone who names the files, or the split's own folder, has chosen.
  std::error_code ignored;
  const bool named =
      sets[0].folder.empty() || sets[0].folder == request.path || fs::equivalent(request.path, sets[0].folder, ignored);
  if (!request.split && sets.size() == 1 && named) {
    sets[0].notes.push_back(fmt::format("{} holds only the {} split, so that is read", request.path, sets[0].split));
    return sets[0];
  }
  throw InputError(fmt::format("{} has no {} split", request.path, wanted[0]),
                   sets[0].split.empty() ? "its files are not divided into splits; drop --split"
                                         : fmt::format("it has a {} split; choose that with --split {}", sets[0].split,
                                                       sets[0].split == "train" ? "train" : "validation"));
}

bool starts_compressed(const DataSet& set) {
  if (set.format == DataFormat::kImages || set.format == DataFormat::kCifar) return false;
  const std::unique_ptr<ByteStream> file = open_file(set.path_of(0));
  // A tar file starts with a name, which may look like ZLIB's header.
  if (set.format == DataFormat::kWebDataset) return file->peek().starts_with("\x1f\x8b");
  return !starts_with_record(file->peek()) && looks_compressed(file->peek());
}

}  // namespace

void DataSet::leave_out(const std::vector<std::string>& names, std::string_view noun, std::string_view why) {
  if (names.empty()) return;
  left_out += std::ssize(names);
  notes.push_back(fmt::format("{} {} left out: {}", format_count(std::ssize(names), noun), why, some_of(names)));
}

std::string DataSet::describe(const Place& place) const {
  if (format == DataFormat::kImages) return path_of(place.file).string();
  return fmt::format("{}, record {} at byte {}", path_of(place.file).string(), place.record, place.offset);
}

std::vector<int64_t> DataSet::sample_of_files(int64_t most) const {
  std::vector<int64_t> sample(std::min<int64_t>(most, std::ssize(files)));
  for (int64_t i = 0; i < std::ssize(sample); ++i) sample[i] = i * std::ssize(files) / std::ssize(sample);
  return sample;
}

double DataSet::bytes() const {
  const std::vector<int64_t> sample = sample_of_files(2048);
  std::atomic<int64_t> total = 0;
  for_each_in_parallel(std::ssize(sample), kLookUpsAtOnce, [&](int64_t index) {
    const fs::path path = path_of(sample[index]);
    total += store_of(path).size(path).value_or(0);
  });
  return sample.empty()
             ? 0
             : static_cast<double>(total) * static_cast<double>(files.size()) / static_cast<double>(sample.size());
}

DataSet open_data_set(const DataRequest& request) {
  std::vector<DataSet> sets = find_data_sets(request.path);
  DataSet& set = choose_split(sets, request);
  FirstRecords first = read_first_records(set);
  if (first.count == 0) {
    if (first.first_damage)
      throw InputError(*first.first_damage, "gradmark reads labelled images; docs/data.md lists the formats");
    throw InputError(
        fmt::format("{} holds no records: {} empty", request.path,
                    set.files.size() == 1 ? "its one file is" : fmt::format("all {} files are", set.files.size())),
        "`gradmark data generate DIR --images 10000` makes a data set");
  }
  for (const DataSet& other : sets) {
    if (&other == &set) continue;
    if (!request.label_offset) add_evidence_of(other, first);
    if (!other.split.empty()) continue;
    std::vector<std::string> names(other.files.size());
    std::ranges::transform(other.files, names.begin(), &DataFile::name);
    set.leave_out(names, "file", "of no split");
  }
  if (!set.labelled) set.notes.push_back(set.why_unlabelled + ", so they are given arbitrary labels");
  set.compressed = starts_compressed(set);
  resolve_label_offset(set, first, request.label_offset);
  return std::move(set);
}

}  // namespace gradmark
