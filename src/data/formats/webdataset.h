#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "data/record.h"
#include "data/storage/byte_stream.h"

// WebDataset: a sample is the adjacent files of a tar archive whose names agree up to the first dot after the last
// slash.
namespace gradmark {

// A sample's image is its first .jpg, .jpeg or .png, and its label is the number in its .cls.
std::unique_ptr<RecordReader> open_samples(std::unique_ptr<ByteStream> shard, bool labelled);

struct ShardContent {
  bool has_images = false;
  bool has_labels = false;
};

// What the names at the start of a shard show.
ShardContent look_into_shard(std::unique_ptr<ByteStream> shard);

// As it lies in a shard. `key` has no dot.
std::string serialize_sample(const std::string& key, std::string_view image, int label);

}  // namespace gradmark
