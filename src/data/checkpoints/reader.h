#pragma once

#include <map>

#include "data/checkpoints/shard.h"

namespace gradmark {

// Gives any range of a checkpoint's tensors, however its ranks had divided them. Every call throws InputError.
class CheckpointReader {
 public:
  // `path` is the folder that has the index, or the index itself.
  explicit CheckpointReader(const fs::path& path);

  const CheckpointIndex& index() const { return index_; }
  fs::path file_of(size_t rank) const;
  bool has(const std::string& name) const { return pieces_.contains(name); }

  // `wanted` says which values, in which order and of which type.
  void read(const StoredPiece& wanted, std::span<char> into) const;
  std::string read_whole(const std::string& name) const;

 private:
  using Place = std::pair<size_t, const StoredPiece*>;

  const std::vector<Place>& places_of(const std::string& name) const;
  void read_as_stored(const StoredPiece& wanted, std::span<char> into) const;

  fs::path folder_;
  CheckpointIndex index_;
  // By name, in the order of their first values.
  std::map<std::string, std::vector<Place>> pieces_;
};

}  // namespace gradmark
