#include "data/checkpoints/index.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/json/fields.h"
#include "base/json/size.h"
#include "data/storage/store.h"

namespace gradmark {

GRADMARK_JSON(StoredPiece, name, type, shape, first, count, channels_last, offset, crc32c)
GRADMARK_JSON(ShardFile, bytes, pieces)

namespace {

constexpr int kIndexFormat = 1;
constexpr int64_t kLargestIndex = 1'000'000'000;
constexpr int64_t kMostIndexValues = 100'000'000;
// So that no sum or product of sizes overflows.
constexpr int64_t kMostPieceValues = int64_t{1} << 40;

bool is_sound_piece(const StoredPiece& piece, int64_t file_bytes) {
  double whole = 1;
  for (const int64_t extent : piece.shape) whole *= extent < 1 ? NAN : static_cast<double>(extent);
  if (!(whole <= kMostPieceValues) || (piece.channels_last && piece.shape.size() != 4)) return false;
  return (piece.type == "F32" || piece.type == "BF16" || piece.type == "U8") && piece.first >= 0 && piece.count > 0 &&
         piece.count <= piece.whole_count() - piece.first && piece.offset >= 0 &&
         piece.offset <= file_bytes - piece.bytes();
}

}  // namespace

int64_t StoredPiece::bytes() const {
  if (type == "U8") return count;
  return count * (type == "BF16" ? 2 : 4);
}

int64_t StoredPiece::whole_count() const {
  int64_t whole = 1;
  for (const int64_t extent : shape) whole *= extent;
  return whole;
}

int64_t bytes_of(const std::vector<StoredPiece>& pieces) {
  int64_t bytes = 0;
  for (const StoredPiece& piece : pieces) bytes += piece.bytes();
  return bytes;
}

int64_t CheckpointIndex::bytes() const {
  int64_t total = 0;
  for (const ShardFile& file : files) total += bytes_of(file.pieces);
  return total;
}

std::string new_folder_name(int64_t step) { return fmt::format("step-{:08}-{:08x}", step, std::random_device()()); }

bool is_folder_name(const std::string& name) {
  return name.starts_with("step-") && name.find_first_not_of("0123456789abcdef-", 5) == std::string::npos;
}

std::string shard_name(int rank, int ranks) { return fmt::format("rank-{:05}-of-{:05}.safetensors", rank, ranks); }

std::string index_text(const CheckpointIndex& index) {
  return to_text({{"gradmark_checkpoint", kIndexFormat},
                  {"folder", index.folder},
                  {"training", index.training},
                  {"files", index.files}},
                 -1) +
         "\n";
}

CheckpointIndex parse_index(const fs::path& file, const std::string& text) {
  const auto refusal = [&](const std::string& cause,
                           const char* remedy = "restore that file from a copy, or name another folder") {
    return InputError(fmt::format("{}: {}", file.string(), cause), remedy);
  };
  if (const auto excess = json_excess(text, 8, kMostIndexValues)) throw refusal("it " + *excess);
  CheckpointIndex index;
  double format = 0;
  try {
    const Json json = Json::parse(text);
    format = json.at("gradmark_checkpoint");
    if (format == kIndexFormat) index = {json.at("folder"), json.at("files"), json.at("training")};
  } catch (const std::exception&) {
    throw refusal("it is not the index of a gradmark checkpoint");
  }
  if (format != kIndexFormat)
    throw refusal(fmt::format("its format is {}, and this gradmark reads {}", format, kIndexFormat),
                  "use a newer gradmark");
  if (!is_folder_name(index.folder) || index.files.empty() || !index.training.is_object())
    throw refusal("it does not name a folder of shards beside it");
  for (const ShardFile& shard : index.files) {
    for (const StoredPiece& piece : shard.pieces) {
      if (shard.bytes < 0 || shard.bytes > 1024 * kMostPieceValues || !is_sound_piece(piece, shard.bytes))
        throw refusal(fmt::format("its entry for {} does not fit that tensor or its file", piece.name));
    }
  }
  return index;
}

std::optional<CheckpointIndex> read_index(const fs::path& folder) {
  const fs::path file = folder / kIndexName;
  if (!store_of(file).size(file)) return std::nullopt;
  return parse_index(file, read_stored(file, kLargestIndex));
}

}  // namespace gradmark
