#pragma once

#include "data/checkpoints/index.h"
#include "options/arguments.h"
#include "options/case.h"

namespace gradmark {

// Checks how the options of checkpoints go together, and works out what --subset means. Throws InputError.
void plan_checkpoints(const Arguments& arguments, std::vector<PlannedCase>& cases);

// What `gradmark checkpoint` writes: 14 bytes for each parameter, as in MLPerf Storage. They are the weights in bf16,
// and a master copy and Adam's two moments in fp32.
class StateLayout {
 public:
  // It reads the model's config.json, if it has one. Throws InputError.
  explicit StateLayout(const Case& settings);

  int64_t parameters() const { return parameters_; }
  int64_t job_bytes() const { return 14 * parameters_; }
  // Of the ranks that run, which are one host's under --subset.
  int64_t bytes() const;
  // An equal range of all parameters, end to end.
  std::vector<StoredPiece> pieces_of(int rank) const;

 private:
  std::vector<StoredPiece> tensors_;
  int64_t parameters_ = 0;
  int ranks_, job_ranks_, ranks_with_weights_;
};

}  // namespace gradmark
