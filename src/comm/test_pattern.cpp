#include "comm/test_pattern.h"

#include "base/math/random.h"

namespace gradmark {

TestPattern::TestPattern(const CollectiveTest& test, int rank, int ranks)
    : operation_(test.operation),
      rank_(rank),
      ranks_(ranks),
      source_(test.peer.value_or((rank + ranks - 1) % ranks)),
      target_(test.peer.value_or((rank + 1) % ranks)),
      part_(static_cast<int64_t>(test.bytes / sizeof(float)) / (is_divided(test.operation) ? ranks : 1)) {}

int TestPattern::sent_parts() const {
  return operation_ == Collective::kReduceScatter || operation_ == Collective::kAllToAll ? ranks_ : 1;
}

int TestPattern::received_parts() const {
  return operation_ == Collective::kAllGather || operation_ == Collective::kAllToAll ? ranks_ : 1;
}

void TestPattern::add_row(int rank, int part, std::span<float> row) const {
  // fp32 holds every whole number up to 2^24.
  const int largest = (1 << 24) / ranks_;
  Random random{static_cast<uint64_t>(rank), static_cast<uint64_t>(part)};
  for (float& value : row) value += static_cast<float>(1 + random.below(largest));
}

std::vector<float> TestPattern::sent_rows() const {
  std::vector<float> rows(kRow * sent_parts());
  for (int part = 0; part < sent_parts(); ++part) add_row(rank_, part, std::span(rows).subspan(kRow * part, kRow));
  return rows;
}

std::vector<float> TestPattern::expected_rows() const {
  std::vector<float> rows(kRow * received_parts());
  if (operation_ == Collective::kBroadcast || operation_ == Collective::kSendReceive) {
    add_row(operation_ == Collective::kBroadcast ? 0 : source_, 0, rows);
    return rows;
  }
  // Each rank's part for this one either has a place of its own, or is added to the others'.
  for (int from = 0; from < ranks_; ++from)
    add_row(from, sent_parts() > 1 ? rank_ : 0, std::span(rows).subspan(received_parts() > 1 ? kRow * from : 0, kRow));
  return rows;
}

void TestPattern::fill(std::span<float> sent) const {
  const std::vector<float> rows = sent_rows();
  for (int64_t i = 0; i < std::ssize(sent); ++i) sent[i] = rows[i / part_ * kRow + i % part_ % kRow];
}

int64_t TestPattern::count_wrong(std::span<const float> received) const {
  const std::vector<float> rows = expected_rows();
  int64_t wrong = 0;
  for (int64_t i = 0; i < std::ssize(received); ++i)
    wrong += received[i] == rows[i / part_ * kRow + i % part_ % kRow] ? 0 : 1;
  return wrong;
}

bool is_divided(Collective operation) {
  return operation == Collective::kAllGather || operation == Collective::kReduceScatter ||
         operation == Collective::kAllToAll;
}

double bus_factor(Collective operation, int ranks) {
  const double others = (ranks - 1.0) / ranks;
  if (operation == Collective::kAllReduce) return 2 * others;
  return is_divided(operation) ? others : 1;
}

int rounds_for_pairs(int ranks) { return ranks % 2 == 0 ? ranks - 1 : ranks; }

int peer_in_round(int rank, int ranks, int round) {
  // An odd number stand in a circle, where two meet if they add up to twice the round. With an even count, the last
  // rank meets the one that is left over.
  const int circle = rounds_for_pairs(ranks);
  if (rank == circle) return round;
  if (rank == round) return circle == ranks ? rank : circle;
  return (2 * round - rank + circle) % circle;
}

}  // namespace gradmark
