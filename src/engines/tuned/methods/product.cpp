#include "engines/tuned/kernels/product.h"

#include <cmath>

#include "engines/tuned/methods/method.h"
#include "engines/tuned/parallel.h"

namespace gradmark::tuned {
namespace {

using kernels::Matrix;

// How a product is cut into pieces for the threads.
class ProductCuts {
 public:
  ProductCuts(const kernels::ProductPart& whole, int threads, bool may_cut_depth) : whole_(whole) {
    double least = INFINITY;
    for (int64_t depths = 1; depths <= (may_cut_depth ? std::min<int64_t>(threads, units(whole.depth)) : 1); ++depths) {
      for (int64_t columns = 1; columns * depths <= threads; ++columns) {
        const int64_t rows = threads / (columns * depths);
        const double cost = cost_of(rows, columns, depths);
        if (cost >= least) continue;
        least = cost;
        rows_ = rows;
        columns_ = columns;
        depths_ = depths;
      }
    }
    // Long pieces gain nothing: their sums leave the cache, and a thread that is held up delays the others.
    constexpr int64_t kMostRows = 1600;
    rows_ *= kernels::divide_up(whole.rows.size(), rows_ * kMostRows);
  }

  int64_t count() const { return rows_ * columns_ * depths_; }
  int64_t depths() const { return depths_; }
  kernels::ProductPart operator[](int64_t piece) const {
    return {whole_.rows.share(piece / depths_ / columns_, rows_, kernels::kLargestBlock),
            whole_.columns.share(piece / depths_ % columns_, columns_, kernels::panel_width()),
            whole_.depth.share(piece % depths_, depths_, kernels::kLargestBlock)};
  }

 private:
  static int64_t units(kernels::Interval interval) {
    return kernels::divide_up(interval.size(), kernels::kLargestBlock);
  }

  // Of the largest piece, in multiplications: the product, copying both sides, and adding up the parts.
  double cost_of(int64_t rows, int64_t columns, int64_t depths) const {
    const auto largest = [](kernels::Interval interval, int64_t parts, int64_t unit) {
      return static_cast<double>(
          std::min(interval.size(), kernels::round_up(kernels::divide_up(interval.size(), parts), unit)));
    };
    const double m = largest(whole_.rows, rows, kernels::kLargestBlock);
    const double n = largest(whole_.columns, columns, kernels::panel_width());
    const double k = largest(whole_.depth, depths, kernels::kLargestBlock);
    return m * n * k + kernels::lanes() * (m * k + n * k + (depths > 1 ? 3 * m * n : 0));
  }

  kernels::ProductPart whole_;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  int64_t depths_ = 1;
};

// A kernels::Operand before there are addresses.
struct Side {
  Matrix matrix;
  Source source;
  bool transposed = false;

  kernels::Operand operand(const Plan& plan) const { return {matrix, source.values(plan), transposed}; }
  Side turned() const { return {matrix, source, !transposed}; }
};

struct PlannedProduct {
  Side a;
  Side b;
  Matrix matrix;
  Tensor out;
  Finish finish;
  Tensor packed;
  // Worth it only for a small output, which must be all of its tensor.
  bool may_cut_depth = false;
};

void add_product(Plan& plan, const PlannedProduct& p) {
  const int64_t depth = p.a.transposed ? p.a.matrix.rows : p.a.matrix.columns;
  const ProductCuts cuts({{0, p.matrix.rows}, {0, p.matrix.columns}, {0, depth}}, plan.threads(), p.may_cut_depth);
  const PartialSums sums(plan, p.out, cuts.depths());
  const Scratch scratch(plan, kernels::product_scratch_size());
  plan.add(
      {p.a.source.tensor, p.b.source.tensor, p.out, p.finish.addend, p.finish.gate, sums.spare(), scratch.tensor()},
      [&plan, p, cuts, sums, scratch] {
        parallel_pieces(cuts.count(), [&](int64_t piece) {
          kernels::multiply({p.a.operand(plan), p.b.operand(plan), p.matrix, sums.part(piece % cuts.depths()),
                             p.finish.pointers(plan), plan.data<float>(p.packed)},
                            cuts[piece], scratch.own());
        });
        sums.add_up();
      });
}

class ProductMethod final : public Method {
 public:
  ProductMethod(Plan& plan, const Weighted& layer)
      : plan_(&plan), layer_(layer), stride_(layer.conv ? layer.conv->stride : 1) {}

  Layout weight_layout() const override {
    return layer_.conv ? blocked_weights(*plan_, layer_.weight) : plain_layout(layer_.weight);
  }

  Tensor forward(const Source& x, const Weight& weight, const Finish& finish) const override {
    const Side right = weight_side(weight.master);
    Tensor packed;
    if (weight.constant) {
      const kernels::Operand b{right.matrix, {}, right.transposed};
      packed = weight.derived(*plan_, packed_size(b), [b](const float* from, float* to) {
        kernels::pack_whole({b.matrix, {from}, b.transposed}, to);
      });
    }
    const Side left = input_side(x);
    Tensor y = finish.output(*plan_, plan_->blocked_layout(layer_.output));
    add_product(*plan_, {left, right, padded(layer_.output), y, finish, packed});
    return y;
  }

  bool finishes_gradient() const override { return stride_ == 1; }

  Tensor input_gradient(const Tensor& dy, const Weight& weight, const Finish& finish) const override {
    Tensor dx = finish.output(*plan_, plan_->blocked_layout(layer_.input));
    if (stride_ > 1) plan_->clear(dx);
    add_product(*plan_, {{rows_of(layer_.output), {dy}},
                         weight_side(weight.master).turned(),
                         padded(layer_.input, stride_),
                         dx,
                         finish});
    return dx;
  }

  void weight_gradient(const Source& x, const Tensor& dy, const Tensor& weight, const Tensor& bias) const override {
    Side a = input_side(x);
    Side b{rows_of(layer_.output), {dy}};
    add_column_sums(*plan_, b.matrix, dy, bias);
    const Side own = weight_side(weight);
    if (own.transposed) std::swap(a, b);
    Matrix matrix = own.matrix;
    if (layer_.conv) {
      matrix.rows = matrix.line_rows = matrix.spread;
      matrix.columns = kernels::round_up(matrix.columns, plan_->block());
    }
    add_product(*plan_, {.a = a.turned(), .b = b, .matrix = matrix, .out = weight, .may_cut_depth = true});
  }

 private:
  // A blocked tensor, with a row for each pixel, token or sample.
  Matrix rows_of(const Shape& shape, int step = 1) const {
    if (shape.size() == 4) return kernels::feature_map(shape[0], shape[1], shape[2], shape[3], plan_->block(), step);
    if (shape.size() == 3) return {shape[0] * shape[1], shape[2]};
    return {shape[0], shape[1], kernels::round_up(shape[1], plan_->block())};
  }

  // The same with the spare channels, which an output must fill.
  Matrix padded(const Shape& shape, int step = 1) const {
    Matrix matrix = rows_of(shape, step);
    if (shape.size() != 3) matrix.columns = kernels::round_up(matrix.columns, plan_->block());
    return matrix;
  }

  Side input_side(const Source& x) const { return {rows_of(layer_.input, stride_), x.blocked(*plan_)}; }

  // As [input][output].
  Side weight_side(const Tensor& tensor) const {
    if (!layer_.conv) return {{layer_.weight[0], layer_.weight[1]}, {tensor}, !layer_.transposed};
    const int block = plan_->block();
    return {{layer_.in_channels(), layer_.out_channels(), block, block, kernels::round_up(layer_.in_channels(), block)},
            {tensor}};
  }

  Plan* plan_;
  Weighted layer_;
  int stride_;
};

}  // namespace

std::shared_ptr<Method> product_method(Plan& plan, const Weighted& layer) {
  return std::make_shared<ProductMethod>(plan, layer);
}

}  // namespace gradmark::tuned
