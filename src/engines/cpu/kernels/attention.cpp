#include "engines/cpu/kernels/attention.h"

#include <algorithm>
#include <cmath>

#include "base/math/random.h"
#include "engines/cpu/kernels/dropout.h"
#include "engines/cpu/kernels/product.h"
#include "engines/cpu/kernels/softmax.h"

namespace gradmark::kernels {
namespace {

constexpr int64_t kMostQueries = 144;

int64_t scores_size(int64_t length) { return kMostQueries * round_up(length, kLargestBlock); }

// Some queries, and the keys that any of them may see.
class QueryBlock {
 public:
  QueryBlock(const Head& head, int64_t block, float* scratch)
      : head_(&head),
        rows_(Interval{0, head.length}.share(block, query_blocks(head.length))),
        scores_{rows_.size(), head.causal ? rows_.end : head.length, round_up(head.length, kLargestBlock)},
        scale_(1 / std::sqrt(static_cast<float>(head.size))),
        probabilities_(scratch),
        other_(scratch + scores_size(head.length)),
        scratch_(other_ + scores_size(head.length)) {
    multiply({own(head.in.queries, head.in_stride), seen(head.in.keys, true), scores_, probabilities_}, scratch_);
    for (int64_t row = 0; row < rows_.size(); ++row) {
      float* line = probabilities_ + row * scores_.row_stride;
      const int64_t visible = head.causal ? rows_.begin + row + 1 : head.length;
      const int64_t passed = head.window > 0 ? std::max<int64_t>(0, visible - head.window) : 0;
      softmax(line + passed, visible - passed, scale_, 1, line + passed);
      std::fill_n(line, passed, 0.0F);
      std::fill(line + visible, line + scores_.row_stride, 0.0F);
    }
  }

  void add_up_values(float* out) const {
    multiply({{scores_, {dropped(probabilities_)}},
              seen(head_->in.values),
              own(out, head_->out_stride).matrix,
              out + rows_.begin * head_->out_stride},
             scratch_);
  }

  // The keys' and values' gradients are added to what is there, unless this block is the first.
  void pass_back(const float* out_gradient, const Projections<float>& gradients, bool is_first) const {
    const Operand dy = own(out_gradient, head_->out_stride);
    const auto gather = [&](const float* scores, const Operand& b, float* to) {
      multiply({{scores_, {scores}, true}, b, seen(to).matrix, to, {.addend = is_first ? nullptr : to}}, scratch_);
    };
    gather(dropped(probabilities_), dy, gradients.values);
    multiply({dy, seen(head_->in.values, true), scores_, other_}, scratch_);
    dropped(other_);
    for (int64_t row = 0; row < rows_.size(); ++row) {
      const int64_t at = row * scores_.row_stride;
      softmax_gradient(probabilities_ + at, scores_.columns, scale_, other_ + at);
    }
    const Operand queries = own(head_->in.queries, head_->in_stride);
    multiply(
        {{scores_, {other_}}, seen(head_->in.keys), queries.matrix, gradients.queries + rows_.begin * head_->in_stride},
        scratch_);
    gather(other_, queries, gradients.keys);
  }

 private:
  Operand own(const float* data, int64_t stride) const {
    return {{rows_.size(), head_->size, stride}, {data + rows_.begin * stride}};
  }
  Operand seen(const float* data, bool transposed = false) const {
    return {{scores_.columns, head_->size, head_->in_stride}, {data}, transposed};
  }

  // The scores themselves without dropout, and otherwise other_.
  const float* dropped(const float* scores) const {
    if (head_->dropout == 0) return scores;
    const auto key = static_cast<uint32_t>(Random{head_->key, static_cast<uint64_t>(rows_.begin)}.next());
    dropout({Element::kFp32, scores, other_, head_->dropout, key}, 0, rows_.size() * scores_.row_stride);
    return other_;
  }

  const Head* head_;
  Interval rows_;
  Matrix scores_;
  float scale_;
  float* probabilities_;
  float* other_;
  float* scratch_;
};

}  // namespace

int64_t query_blocks(int64_t length) { return divide_up(length, kMostQueries); }

int64_t attention_scratch_size(int64_t length) { return 2 * scores_size(length) + product_scratch_size(); }

void attend(const Head& head, int64_t block, float* out, float* scratch) {
  QueryBlock(head, block, scratch).add_up_values(out);
}

void attention_gradients(const Head& head, const float* out_gradient, const Projections<float>& gradients,
                         float* scratch) {
  // From the last, which sees every key.
  const int64_t last = query_blocks(head.length) - 1;
  for (int64_t block = last; block >= 0; --block)
    QueryBlock(head, block, scratch).pass_back(out_gradient, gradients, block == last);
}

}  // namespace gradmark::kernels
