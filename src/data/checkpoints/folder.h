#pragma once

#include "data/checkpoints/shard.h"

namespace gradmark {

// The ranks that write a checkpoint, and a table that they share. get() waits until the key has been set.
struct CheckpointRanks {
  int rank = 0;
  int count = 1;
  std::function<void(const std::string& key, const std::string& value)> set;
  std::function<std::string(const std::string& key)> get;
};

// A folder or a prefix that holds the last whole checkpoint, and at times the parts of the next. All ranks make the
// same calls, from one thread at a time. If any of them fails, all throw the same Error.
//
// Before a new folder of shards is made, a journal names it and the last one. Whatever happens then, those of them that
// the index does not name can be removed, and nothing else ever is.
class CheckpointFolder {
 public:
  CheckpointFolder(fs::path path, CheckpointRanks ranks) : path_(std::move(path)), ranks_(std::move(ranks)) {}

  struct Saved {
    // This rank's.
    fs::path file;
    ShardFile shard;
    // Of all ranks' tensors.
    int64_t bytes = 0;
    // When the index was durable, as now() gives it.
    double durable_at = 0;
  };

  // Removes what a killed run has left, and throws DoesNotFit unless there is room for `bytes` more.
  void prepare(int64_t bytes);
  // Replaces the last checkpoint. Only rank 0's `training` counts.
  Saved save(int64_t step, const Json& training, std::vector<StoredPiece> pieces, const PieceSource& source,
             const WriteOptions& options);
  // Removes the last checkpoint too, and the folder if that leaves it empty.
  void remove_all();

  // Each rank does `each`, and then rank 0 does `first` with all their answers. All get its answer.
  Json together(const std::function<Json()>& each, const std::function<Json(const Json& answers)>& first);

 private:
  // A list of {"folder", "ranks"}.
  Json write_journal(Json entries) const;
  Json leftovers() const;
  void remove_folders(const Json& entries);

  fs::path path_;
  CheckpointRanks ranks_;
  int64_t meetings_ = 0;
};

}  // namespace gradmark
