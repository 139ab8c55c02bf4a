#include "data/checkpoints/shard.h"

#include <crc32c/crc32c.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "data/storage/storage_wait.h"

namespace gradmark {
namespace {

// The tensors start on a block, for direct I/O.
constexpr size_t kHeaderUnit = 4096;
// Small enough to be still in the CPU's cache when it is copied to the file.
constexpr size_t kSummedAtOnce = 1 << 20;

uint32_t extended_crc(uint32_t crc, std::string_view bytes) {
  return crc32c::Extend(crc, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

std::string safetensors_header(const std::vector<StoredPiece>& pieces) {
  // This kind finds a key in logarithmic time.
  nlohmann::json header = nlohmann::json::object();
  for (int64_t offset = 0; const StoredPiece& piece : pieces) {
    std::vector<int64_t> shape = piece.shape;
    if (piece.channels_last) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    if (piece.count < piece.whole_count()) shape = {piece.count};
    header[piece.name] = {{"dtype", piece.type}, {"shape", shape}, {"data_offsets", {offset, offset + piece.bytes()}}};
    offset += piece.bytes();
  }
  std::string text = header.dump();
  text.append(kHeaderUnit - 1 - (8 + text.size() + kHeaderUnit - 1) % kHeaderUnit, ' ');
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + text;
}

}  // namespace

ShardFile write_shard(const fs::path& file, std::vector<StoredPiece> pieces, const PieceSource& source,
                      WriteOptions options) {
  const std::string header = safetensors_header(pieces);
  ShardFile shard{std::ssize(header) + bytes_of(pieces), std::move(pieces)};
  options.expected_bytes = shard.bytes;
  // Nothing looks at it until the index names it.
  options.renames = false;
  const auto writer = with_stall_watch(file, [&] { return create_file(file, options); });
  writer->write(header);
  int64_t written = std::ssize(header);
  for (size_t index = 0; index < shard.pieces.size(); ++index) {
    StoredPiece& piece = shard.pieces[index];
    piece.offset = written;
    piece.crc32c = 0;
    source(index, [&](std::string_view bytes) {
      for (size_t at = 0; at < bytes.size(); at += kSummedAtOnce) {
        piece.crc32c = extended_crc(piece.crc32c, bytes.substr(at, kSummedAtOnce));
        with_stall_watch(file, [&] { writer->write(bytes.substr(at, kSummedAtOnce)); });
      }
      written += std::ssize(bytes);
    });
    if (written != piece.offset + piece.bytes())
      throw Error(fmt::format("{} gave other bytes than it has", piece.name));
  }
  with_stall_watch(file, [&] { writer->commit(); });
  return shard;
}

void read_pieces(const fs::path& file, std::span<const StoredPiece> pieces, FileOptions options, const ByteSink& use) {
  if (pieces.empty()) return;
  options.offset = pieces.front().offset;
  options.length = pieces.back().offset + pieces.back().bytes() - options.offset;
  const auto stream = with_stall_watch(file, [&] { return open_file(file, options); });
  for (const StoredPiece& piece : pieces) {
    const auto refusal = [&](const char* fault) {
      return InputError(
          fmt::format("{}: {} at byte {} {}", file.string(), piece.name, piece.offset, fault),
          "the storage has changed or lost data; check it, and use a copy of the checkpoint if there is one");
    };
    uint32_t crc = 0;
    for (int64_t left = piece.bytes(); left > 0;) {
      const std::string_view bytes = with_stall_watch(file, [&] { return stream->peek(); }).substr(0, left);
      if (bytes.empty()) throw refusal("is cut short");
      crc = extended_crc(crc, bytes);
      use(bytes);
      stream->skip(bytes.size());
      left -= std::ssize(bytes);
    }
    if (crc != piece.crc32c) throw refusal("does not match its checksum");
  }
}

}  // namespace gradmark
