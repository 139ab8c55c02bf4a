#pragma once

#include <functional>
#include <span>

#include "data/checkpoints/index.h"
#include "data/storage/store.h"

// One rank's file of a checkpoint.
namespace gradmark {

using ByteSink = std::function<void(std::string_view bytes)>;
// Gives all the bytes of piece number `index` to `write`, in any portions.
using PieceSource = std::function<void(size_t index, const ByteSink& write)>;

// It is durable when this returns. Throws Error.
ShardFile write_shard(const fs::path& file, std::vector<StoredPiece> pieces, const PieceSource& source,
                      WriteOptions options);

// Reads these pieces, which follow each other in the file, and gives their bytes to `use`. Throws InputError if any is
// cut short or does not match its checksum.
void read_pieces(const fs::path& file, std::span<const StoredPiece> pieces, FileOptions options, const ByteSink& use);

}  // namespace gradmark
