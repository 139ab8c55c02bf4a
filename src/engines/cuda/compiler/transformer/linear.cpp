#include "engines/cuda/compiler/transformer/layers.h"

namespace gradmark::cuda {
namespace {

const op::Linear& linear_at(const Compiler& c, int id) { return std::get<op::Linear>(c.node(id).operation); }

bool is_tied(const Compiler& c, int id) {
  return std::ranges::any_of(c.graph.nodes, [&](const Node& other) {
    return other.is<op::Embedding>() && other.parameters[0] == c.node(id).parameters[0];
  });
}

bool is_in_fp8(const Compiler& c, int id) {
  return c.settings.precision == Precision::kFp8 && multiplies_in_fp8(c.graph, id, c.settings.mode);
}

bool is_read_only_by(const Compiler& c, int id, bool (*is_kind)(const Node&)) {
  return c.readers[id].size() == 1 && is_kind(c.node(c.readers[id][0]));
}

// This layer and those beside it, such as the queries', keys' and values'. Each gets some columns of one product, and
// its reader writes the gradient into the same columns of another matrix.
std::vector<int> layers_beside(const Compiler& c, int id) {
  const auto can_join = [&](int other) {
    return c.node(other).is<op::Linear>() && !linear_at(c, other).transposed && linear_at(c, other).features % 8 == 0 &&
           linear_at(c, other).bias == linear_at(c, id).bias && is_in_fp8(c, other) == is_in_fp8(c, id) &&
           other != c.graph.output && !is_tied(c, other) && is_read_only_by(c, other, [](const Node& reader) {
             return reader.is<op::Attention, op::LayerNorm, op::Activation, op::Multiply>();
           });
  };
  if (!can_join(id)) return {id};
  std::vector<int> layers;
  std::ranges::copy_if(c.readers[c.node(id).inputs[0]], std::back_inserter(layers), can_join);
  return layers;
}

class LinearLayers {
 public:
  LinearLayers(Compiler& c, int id)
      : c_(&c),
        layers_(layers_beside(c, id)),
        input_(c.node(id).inputs[0]),
        is_transposed_(linear_at(c, id).transposed),
        in_fp8_(is_in_fp8(c, id)),
        x_(c.dense(c.values[input_], c.type)) {
    std::vector<int> weights;
    std::vector<int> biases;
    int features = 0;
    for (const int layer : layers_) {
      weights.push_back(c.node(layer).parameters[0]);
      if (linear_at(c, id).bias) biases.push_back(c.node(layer).parameters[1]);
      features += linear_at(c, layer).features;
    }
    const bool is_head = id == c.graph.output && biases.empty() && !is_transposed_;
    if (is_head) features = static_cast<int>(padded_rows(features));
    weight_ = is_transposed_ ? c.stacked(weights, x_.channels, features, /*has_narrow_gradient=*/true)
                             : c.stacked(weights, features, x_.channels, /*has_narrow_gradient=*/true);
    if (!biases.empty()) bias_ = c.stacked(biases, 1, features);
    y_ = c.plan.temporary(c.type, x_.rows, features);
    const bool gives_logits = is_read_only_by(c, id, [](const Node& reader) { return reader.is<op::CrossEntropy>(); });
    if (gives_logits || layers_.size() > 1) dy_ = gives_logits ? y_ : c.plan.like(y_);
    for (int first = 0; const int layer : layers_) {
      const int count = linear_at(c, layer).features;
      c.values[layer] = y_.columns(first, count);
      if (dy_) c.gradient_places[layer] = dy_.columns(first, count);
      first += count;
    }
  }

  void add_forward() {
    c_->plan.mark(Phase::kForward, layers_);
    if (!in_fp8_) {
      return c_->plan.add(
          Multiply{.a = x_, .b = weight_.narrow, .product = y_, .transposes_b = !is_transposed_, .bias = bias_.narrow});
    }
    const bool trains = c_->training;
    x8_ = add_fp8(*c_, x_, DType::kFp8, /*wants_values=*/true, trains);
    weight8_ = add_fp8(*c_, weight_.narrow, DType::kFp8, trains || !is_transposed_, trains || is_transposed_);
    if (is_transposed_) std::swap(weight8_.values, weight8_.turned);
    add_in_fp8(x8_, weight8_, y_, bias_.narrow);
  }

  void add_backward() const {
    Compiler& c = *c_;
    const Tensor dy = whole_gradient();
    if (bias_.gradient) add_bias_gradient(dy);
    const Tensor dw = weight_.gradient.type == c.type ? weight_.gradient : c.plan.like(weight_.narrow);
    const Tensor dx = c.node(input_).needs_gradient ? c.plan.like(x_) : Tensor();
    if (in_fp8_) {
      const InFp8 dy8 = add_fp8(c, dy, DType::kE5m2, static_cast<bool>(dx), /*wants_turned=*/true);
      add_in_fp8(turned(is_transposed_ ? x8_ : dy8), turned(is_transposed_ ? dy8 : x8_), dw, {});
      if (dx) add_in_fp8(dy8, turned(weight8_), dx, {});
    } else {
      c.plan.add(
          Multiply{.a = is_transposed_ ? x_ : dy, .b = is_transposed_ ? dy : x_, .product = dw, .transposes_a = true});
      if (dx) c.plan.add(Multiply{.a = dy, .b = weight_.narrow, .product = dx, .transposes_b = is_transposed_});
    }
    if (!dw.starts_as(weight_.gradient)) c.copy(dw, weight_.gradient);
    c.written[c.node(layers_[0]).parameters[0]] = true;
    c.contribute(input_, dx);
  }

 private:
  static InFp8 turned(const InFp8& matrix) { return {matrix.turned, matrix.values, matrix.scale}; }

  void add_in_fp8(const InFp8& a, const InFp8& b, const Tensor& product, const Tensor& bias) const {
    c_->plan.add(Multiply{.a = a.values,
                          .b = b.values,
                          .product = product,
                          .transposes_b = true,
                          .bias = bias,
                          .a_scale = a.scale,
                          .b_scale = b.scale});
  }

  Tensor whole_gradient() const {
    if (!dy_ && c_->values[layers_[0]].is_dense()) return c_->dense(c_->gradient(layers_[0]), c_->type);
    const Tensor dy = dy_ ? dy_ : c_->plan.like(y_);
    if (!dy_) c_->clear(dy);
    for (int first = 0; const int layer : layers_) {
      const Tensor term = c_->gradient(layer);
      const Tensor place = dy.columns(first, term.channels);
      if (!term.starts_as(place)) c_->copy(term, place);
      first += term.channels;
    }
    return dy;
  }

  void add_bias_gradient(const Tensor& dy) const {
    Compiler& c = *c_;
    const auto known = layers_.size() == 1 ? c.gradient_sums.find(layers_[0]) : c.gradient_sums.end();
    const bool is_known = known != c.gradient_sums.end();
    const Grid grid = is_known ? known->second.second : c.plan.grid(dy);
    const Tensor partials = is_known ? known->second.first : c.partial_sums_for(grid);
    if (!is_known) c.plan.add(launch("relu_backward", grid, {dy, {}, {}, {}, {}, {}, partials}));
    c.plan.add(launch("column_sums", totals_of(grid), {partials, bias_.gradient}));
  }

  Compiler* c_;
  std::vector<int> layers_;
  int input_;
  bool is_transposed_;
  bool in_fp8_;
  Tensor x_, y_;
  // Only where the readers write into it.
  Tensor dy_;
  Trained weight_, bias_;
  // The weight's is [features, inputs], however it is stored.
  InFp8 x8_, weight8_;
};

}  // namespace

int64_t padded_rows(int64_t rows) { return rows % 8 == 0 ? rows : static_cast<int64_t>(aligned(rows, 64)); }

void add_linear(Compiler& c, int id) {
  if (c.values[id]) return;
  LinearLayers layers(c, id);
  layers.add_forward();
  c.on_backward(id, [layers] { layers.add_backward(); });
}

}  // namespace gradmark::cuda
