#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/data_set.h"

// From what is stored to class numbers.
namespace gradmark {

// The number, if the text is one that a class can have.
std::optional<int> class_number(std::string_view text);

// The class of each folder name: the number that it is, the ImageNet synset that it is, or else its place in the list.
std::vector<int> classes_of_folders(const std::vector<std::string>& sorted_names);

// What a look at the start of a set shows.
struct FirstRecords {
  int64_t count = 0;
  std::optional<std::string> first_damage;
  bool has_label_zero = false;
  bool tfds_keys = false;
  // The stored label less the class of the record's synset, where it names one.
  std::optional<int64_t> offset_by_synset;
};

FirstRecords read_first_records(const DataSet& set);

// Sets label_offset to `given`, or to what the records suggest, and says in a note which it took.
void settle_label_offset(DataSet& set, const FirstRecords& first, std::optional<int> given);

}  // namespace gradmark
