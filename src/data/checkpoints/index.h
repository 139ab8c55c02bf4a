#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/io/files.h"
#include "base/json/json.h"

// A checkpoint is a safetensors file for each rank, and an index that names them. docs/checkpoints.md has the format.
namespace gradmark {

constexpr const char* kIndexName = "gradmark-checkpoint.json";

// One tensor, or a range of its values.
struct StoredPiece {
  std::string name;
  // "F32", "BF16" or "U8".
  std::string type = "F32";
  // Of the whole tensor.
  std::vector<int64_t> shape;
  int64_t first = 0;
  int64_t count = 0;
  // Whether the values of a tensor of four axes are counted with the second axis last.
  bool channels_last = false;
  // The writer sets these two: where its bytes start in the file, and their CRC-32C.
  int64_t offset = 0;
  uint32_t crc32c = 0;

  int64_t bytes() const;
  int64_t whole_count() const;
};

struct ShardFile {
  int64_t bytes = 0;
  std::vector<StoredPiece> pieces;
};

struct CheckpointIndex {
  // Beside the index.
  std::string folder;
  // By rank.
  std::vector<ShardFile> files;
  // What else it takes to go on.
  Json training = Json::object();

  // Of the tensors.
  int64_t bytes() const;
};

int64_t bytes_of(const std::vector<StoredPiece>& pieces);

// "step-00000100-1f2e3d4c", a new one at each call.
std::string new_folder_name(int64_t step);
bool is_folder_name(const std::string& name);
// "rank-00002-of-00008.safetensors"
std::string shard_name(int rank, int ranks);

void to_json(Json& json, const ShardFile& object);
void from_json(const Json& json, ShardFile& object);

std::string index_text(const CheckpointIndex& index);
// Throws InputError that names `file`.
CheckpointIndex parse_index(const fs::path& file, const std::string& text);
// Nothing if the folder has none. Throws InputError.
std::optional<CheckpointIndex> read_index(const fs::path& folder);

}  // namespace gradmark
