#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "comm/collectives.h"

namespace gradmark {

// What one rank sends in a CollectiveTest, and what must arrive. A buffer is one or more parts, and each part repeats a
// row of whole numbers that are small enough for their sums to be exact.
class TestPattern {
 public:
  // A prime, so that data that arrives shifted by whole blocks still differs.
  static constexpr int64_t kRow = 1021;

  TestPattern(const CollectiveTest& test, int rank, int ranks);

  // The values in a part.
  int64_t part() const { return part_; }
  int sent_parts() const;
  int received_parts() const;
  // Whether the result takes the place of what was sent.
  bool is_in_place() const { return operation_ == Collective::kAllReduce || operation_ == Collective::kBroadcast; }
  // For send-receive.
  int source() const { return source_; }
  int target() const { return target_; }

  // A row for each part, end to end.
  std::vector<float> sent_rows() const;
  std::vector<float> expected_rows() const;

  // The same for whole buffers in host memory.
  void fill(std::span<float> sent) const;
  int64_t count_wrong(std::span<const float> received) const;

 private:
  void add_row(int rank, int part, std::span<float> row) const;

  Collective operation_;
  int rank_, ranks_, source_, target_;
  int64_t part_;
};

// Whether its buffer has a part for each rank.
bool is_divided(Collective operation);

// nccl-tests' bus bandwidth over its algorithm bandwidth.
double bus_factor(Collective operation, int ranks);

// A round robin, in which every two ranks meet once. With an odd count, one in each round is its own peer.
int rounds_for_pairs(int ranks);
int peer_in_round(int rank, int ranks, int round);

}  // namespace gradmark
