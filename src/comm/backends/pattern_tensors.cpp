#include "comm/backends/pattern_tensors.h"

#include <ATen/ops/from_blob.h>

#include <functional>

namespace gradmark {
namespace {

// Calls `use` with pieces of the buffer, and for each the values that it repeats, in a shape that broadcasts to it.
void for_each_piece(const at::Tensor& buffer, std::vector<float> values, int64_t part,
                    const std::function<void(const at::Tensor& piece, const at::Tensor& rows)>& use) {
  constexpr int64_t kRow = TestPattern::kRow;
  // Comparing and counting take nine bytes for each value of a piece.
  constexpr int64_t kMostValues = 1 << 24;
  const int64_t parts = std::ssize(values) / kRow;
  const at::Tensor rows = at::from_blob(values.data(), {parts, 1, kRow}, at::kFloat).to(buffer.device());
  const at::Tensor whole = buffer.view({parts, part});
  const int64_t step = std::max<int64_t>(1, kMostValues / parts / kRow);
  for (int64_t row = 0; row < part / kRow; row += step) {
    const int64_t count = std::min(step, part / kRow - row);
    use(whole.narrow(1, row * kRow, count * kRow).view({parts, count, kRow}), rows);
  }
  if (const int64_t rest = part % kRow; rest > 0)
    use(whole.narrow(1, part - rest, rest).unsqueeze(1), rows.narrow(2, 0, rest));
}

}  // namespace

void fill_with_pattern(const at::Tensor& sent, const TestPattern& pattern) {
  for_each_piece(sent, pattern.sent_rows(), pattern.part(),
                 [](const at::Tensor& piece, const at::Tensor& rows) { piece.copy_(rows); });
}

int64_t count_wrong_values(const at::Tensor& received, const TestPattern& pattern) {
  int64_t wrong = 0;
  for_each_piece(
      received, pattern.expected_rows(), pattern.part(),
      [&](const at::Tensor& piece, const at::Tensor& rows) { wrong += piece.ne(rows).sum().item<int64_t>(); });
  return wrong;
}

}  // namespace gradmark
