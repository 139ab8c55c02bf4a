#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/io/files.h"
#include "base/text/names.h"
#include "data/formats/class_index.h"
#include "data/record.h"

namespace gradmark {

enum class DataFormat : uint8_t { kTfRecord, kImages, kIdx, kCifar, kWebDataset };
constexpr auto names_of(DataFormat /*tag*/) { return std::array{"tfrecord", "images", "idx", "cifar10", "webdataset"}; }

struct DataFile {
  // Relative to DataSet::folder.
  std::string name;
  // For an image file, the class that its folder stands for.
  int label = 0;
};

// One split of a data set: its files, and how to read them.
struct DataSet {
  DataFormat format = DataFormat::kTfRecord;
  // "train", "validation" or "test"; empty where the names do not say.
  std::string split;
  fs::path folder;
  // Sorted by name.
  std::vector<DataFile> files;
  // Whether its first file has to be inflated. open_data_set() finds that out.
  bool compressed = false;
  // False for images that are in no class folders, and for WebDataset samples with no class.
  bool labelled = true;
  std::string why_unlabelled;
  // For images: this split's class folders, sorted, and the labels that all splits give them.
  std::vector<std::string> class_folders;
  ClassIndex classes;
  // Files that lie among the data and are not read. The notes say which.
  int64_t left_out = 0;
  // A record's class is its stored label less this.
  int label_offset = 0;
  // What a user should know about how it was read.
  std::vector<std::string> notes;

  // Counts these files, if there are any, and notes them as in "2 images outside the class folders left out".
  void leave_out(const std::vector<std::string>& names, std::string_view noun, std::string_view why);

  fs::path path_of(int64_t file) const { return folder / files[file].name; }
  // "train-00017-of-01024, record 212 at byte 24117760", or the path of an image file.
  std::string describe(const Place& place) const;
  // On disk. For many files it is estimated from an even sample of them.
  double bytes() const;
  // Up to `most` file indices, evenly spread.
  std::vector<int64_t> sample_of_files(int64_t most) const;
};

// Every split under a folder, in one file, or matched by a glob or a brace range. Throws InputError, which says what
// was looked for.
std::vector<DataSet> find_data_sets(const std::string& path);

struct DataRequest {
  std::string path;
  // Must be there if it is given.
  std::optional<std::string> split;
  // With no split given: validation where there is one, or else train.
  bool for_inference = false;
  // Worked out from the first records if it is not given.
  std::optional<int> label_offset;
};

// The one split that a run reads, with its labels settled. Throws InputError unless it holds an image.
DataSet open_data_set(const DataRequest& request);

}  // namespace gradmark
