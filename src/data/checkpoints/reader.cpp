#include "data/checkpoints/reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace gradmark {

CheckpointReader::CheckpointReader(const fs::path& path)
    : folder_(path.filename() == kIndexName ? path.parent_path() : path) {
  std::optional<CheckpointIndex> index = read_index(folder_);
  if (!index) {
    throw InputError(fmt::format("{} has no {}, and so no whole checkpoint", path.string(), kIndexName),
                     "give what --checkpoint-to was given; for a file of weights alone, use --weights");
  }
  index_ = std::move(*index);
  for (size_t rank = 0; rank < index_.files.size(); ++rank) {
    for (const StoredPiece& piece : index_.files[rank].pieces) pieces_[piece.name].emplace_back(rank, &piece);
  }
  for (auto& [name, places] : pieces_)
    std::ranges::sort(places, {}, [](const Place& place) { return place.second->first; });
}

fs::path CheckpointReader::file_of(size_t rank) const {
  return folder_ / index_.folder / shard_name(static_cast<int>(rank), static_cast<int>(index_.files.size()));
}

const std::vector<CheckpointReader::Place>& CheckpointReader::places_of(const std::string& name) const {
  if (!has(name))
    throw InputError(fmt::format("the checkpoint in {} lacks {}", folder_.string(), name),
                     "train the model that wrote it");
  return pieces_.at(name);
}

void CheckpointReader::read_as_stored(const StoredPiece& wanted, std::span<char> into) const {
  const int64_t each = wanted.bytes() / wanted.count;
  const int64_t end = wanted.first + wanted.count;
  int64_t next = wanted.first;
  for (const auto& [rank, piece] : places_of(wanted.name)) {
    if (piece->shape != wanted.shape || piece->type != wanted.type || piece->channels_last != wanted.channels_last) {
      throw InputError(fmt::format("the checkpoint in {} has {} as {} of {}, and the model needs {} of {}",
                                   folder_.string(), wanted.name, piece->shape, piece->type, wanted.shape, wanted.type),
                       "train the model that wrote it, at the same sizes");
    }
    if (next >= end || piece->first > next || piece->first + piece->count <= next) continue;
    // The whole piece is read, for its checksum.
    int64_t at = (piece->first - wanted.first) * each;
    read_pieces(file_of(rank), {piece, 1}, {}, [&](std::string_view bytes) {
      const int64_t from = std::max<int64_t>(at, 0);
      const int64_t count = std::min(at + std::ssize(bytes), std::ssize(into)) - from;
      if (count > 0) std::memcpy(&into[from], &bytes[from - at], count);
      at += std::ssize(bytes);
    });
    next = piece->first + piece->count;
  }
  if (next < end)
    throw InputError(fmt::format("the checkpoint in {} lacks a part of {}", folder_.string(), wanted.name),
                     "use a copy of its index");
}

void CheckpointReader::read(const StoredPiece& wanted, std::span<char> into) const {
  if (places_of(wanted.name)[0].second->channels_last == wanted.channels_last || wanted.shape.size() != 4)
    return read_as_stored(wanted, into);
  StoredPiece whole{wanted.name, wanted.type, wanted.shape, 0, wanted.whole_count(), !wanted.channels_last};
  std::vector<char> stored(whole.bytes());
  read_as_stored(whole, stored);
  // Within each output channel, the one order is the other's transpose.
  const int64_t each = wanted.bytes() / wanted.count;
  const int64_t channels = wanted.shape[1];
  const int64_t taps = wanted.shape[2] * wanted.shape[3];
  const auto [rows, columns] = wanted.channels_last ? std::pair(taps, channels) : std::pair(channels, taps);
  for (int64_t i = 0; i < wanted.count; ++i) {
    const int64_t within = (wanted.first + i) % (rows * columns);
    const int64_t from = wanted.first + i - within + within % columns * rows + within / columns;
    std::memcpy(&into[i * each], &stored[from * each], each);
  }
}

std::string CheckpointReader::read_whole(const std::string& name) const {
  const auto& [rank, piece] = places_of(name)[0];
  std::string all;
  read_pieces(file_of(rank), {piece, 1}, {}, [&](std::string_view bytes) { all += bytes; });
  return all;
}

}  // namespace gradmark
