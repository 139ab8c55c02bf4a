#pragma once

#include "data/checkpoints/folder.h"
#include "machine/mounts.h"
#include "worker/setup/resolved_case.h"

namespace gradmark {

// Where a case's checkpoints lie, and what can be shown about that storage.
class CheckpointPlace {
 public:
  CheckpointPlace(fs::path path, const ResolvedCase& resolved, SupervisorChannel& channel);

  CheckpointFolder& folder() { return folder_; }
  bool is_in_memory() const { return mount_ && mount_->is_memory(); }
  // Sets the path and the file system.
  void describe(CheckpointFacts& facts) const;
  // Of the job's `bytes`, those that go to rank 0's file system.
  int64_t share_here(int64_t bytes) const;

  struct Reading {
    // The slowest rank's.
    double seconds = 0;
    ColdProof proof = ColdProof::kNone;
    // By all ranks, where the storage counts that.
    std::optional<int64_t> fetched;
  };

  // All ranks call it together. Each drops `files` from its cache, and then they all read at once. The reads
  // are proven cold if most of `bytes` are seen to be fetched.
  Reading read_cold(const std::vector<fs::path>& files, int64_t bytes, const std::function<void()>& read);
  // What that proves, and what it does not.
  void remark_on(const Reading& reading, Remarks& remarks) const;

 private:
  fs::path path_;
  const ResolvedCase* resolved_;
  std::optional<Mount> mount_;
  CheckpointFolder folder_;
};

}  // namespace gradmark
