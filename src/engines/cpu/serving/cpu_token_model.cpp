#include "engines/cpu/serving/cpu_token_model.h"

#include <omp.h>

#include "base/clock.h"
#include "engines/cpu/kernels/paged_attention.h"
#include "engines/cpu/kernels/swiglu.h"
#include "engines/cpu/kernels/token_rows.h"
#include "engines/cpu/plan/isa.h"
#include "engines/cpu/serving/packed_decoder.h"
#include "engines/cpu/serving/routing.h"
#include "graph/rotary.h"

namespace gradmark::cpu {
namespace {

static_assert(kPageTokens == kernels::kLargestBlock);

// Rows of floats, with room for whole panels.
struct TokenRows {
  TokenRows(Arena& arena, int64_t rows, int64_t width)
      // An odd number of cache lines, so that rows do not compete for the same sets.
      : pitch(kernels::round_up(width, kQuantizedBlock) + kernels::kLargestBlock),
        buffer(arena.persistent(rows * pitch * sizeof(float))) {}

  float* operator[](int64_t row) const { return data + row * pitch; }

  int64_t pitch;
  Buffer buffer;
  float* data = nullptr;
};

int widest(const DecoderStack& decoder, int DecoderStack::Matrix::* side) {
  int most = decoder.width();
  for (const DecoderStack::Matrix* matrix : decoder.matrices()) {
    if (matrix->role != DecoderStack::Matrix::Role::kTable) most = std::max(most, matrix->*side);
  }
  return most;
}

// A step is one parallel region. Every thread goes through all of forward(), and each of its loops ends at a barrier.
class CpuTokenModel final : public TokenModel {
 public:
  CpuTokenModel(TokenSetup setup, const EngineSettings& settings, const Weights& weights)
      : setup_(std::move(setup)),
        threads_(settings.threads),
        in_integers_(settings.precision == Precision::kInt8),
        weights_(decoder(), setup_.format, weights, threads_),
        angles_(rotary_table(decoder().attention(), setup_.longest)),
        head_{setup_.format.type == DType::kFp32 ? kernels::Element::kFp32 : kernels::Element::kBf16,
              decoder().head_size()},
        head_bytes_(setup_.pages * head_.page_elements() * size_of(setup_.format.type)),
        residual_(arena_, setup_.most_rows(), decoder().width()),
        normalized_(arena_, setup_.most_rows(), decoder().width()),
        input_(arena_, setup_.most_rows(), widest(decoder(), &DecoderStack::Matrix::inputs)),
        product_(arena_, setup_.most_rows(), widest(decoder(), &DecoderStack::Matrix::outputs)),
        logits_(arena_, setup_.batch, decoder().vocabulary()),
        scores_(arena_, threads_, kernels::paged_scratch_size(setup_.longest)),
        integers_(in_integers_ ? setup_.most_rows() * input_.pitch / kQuantizedBlock : 0) {
    const Buffer cache = arena_.persistent(head_bytes_ * decoder().attention().key_heads * decoder().layers.size());
    const std::span<std::byte> memory = arena_.allocate();
    // So that no step waits for the system to give it a page.
#pragma omp parallel for schedule(static) num_threads(threads_)
    for (size_t at = 0; at < memory.size(); at += 4096) memory[at] = {};
    for (TokenRows* rows : {&residual_, &normalized_, &input_, &product_, &logits_, &scores_})
      rows->data = arena_.at<float>(rows->buffer);
    cache_ = arena_.at<std::byte>(cache);
  }

  TokenStep run(std::span<const Piece> pieces) override {
    const double start = now();
    lay_out(pieces);
#pragma omp parallel num_threads(threads_)
    forward();
    TokenStep step{.experts = experts_used_};
    for (const std::optional<int>& token : chosen_) {
      step.tokens.push_back(token.value_or(0));
      step.is_finite = step.is_finite && token;
    }
    step.seconds = now() - start;
    return step;
  }

  std::vector<float> logits(int index) override { return {logits_[index], logits_[index] + decoder().vocabulary()}; }

 private:
  struct Row {
    const Piece* piece;
    int token;
    int position;
  };

  // Queries that share a key head, counted through the rows of a piece and then through that head's group.
  struct QueryRun {
    int key_head;
    kernels::Interval queries;
  };

  const DecoderStack& decoder() const { return setup_.decoder; }
  int group() const { return decoder().attention().heads / decoder().attention().key_heads; }

  void lay_out(std::span<const Piece> pieces) {
    rows_.clear();
    wanted_.clear();
    runs_.clear();
    for (const Piece& piece : pieces) {
      const int64_t first = std::ssize(rows_) * group();
      for (int i = 0; i < std::ssize(piece.tokens); ++i) rows_.push_back({&piece, piece.tokens[i], piece.position + i});
      if (piece.wants_token) wanted_.push_back(std::ssize(rows_) - 1);
      const int64_t end = std::ssize(rows_) * group();
      for (int head = 0; head < decoder().attention().key_heads; ++head) {
        for (int64_t query = first; query < end; query += kernels::kMostPagedQueries)
          runs_.push_back({head, {query, std::min(end, query + kernels::kMostPagedQueries)}});
      }
    }
    chosen_.resize(wanted_.size());
    experts_used_ = 0;
  }

  template <class Work>
  static void for_each(int64_t count, const Work& work) {
#pragma omp for schedule(static)
    for (int64_t item = 0; item < count; ++item) work(item);
  }

  // Has `write` fill each row of the input, and then multiplies them.
  template <class Write>
  void multiply(const DecoderStack::Matrix& matrix, int64_t rows, const TokenRows& out, bool accumulates,
                const Write& write) {
    const kernels::PackedMatrix& packed = weights_[matrix];
    const bool in_integers = in_integers_ && is_quantized(packed.packing);
    const int64_t blocks = packed.blocks();
    for_each(rows, [&](int64_t row) {
      write(row, input_[row]);
      std::fill(input_[row] + matrix.inputs, input_[row] + blocks * kQuantizedBlock, 0.0F);
      if (in_integers)
        kernels::quantize_row(input_[row], packed.packing, std::span(integers_).subspan(row * blocks, blocks));
    });
    const kernels::TokenProduct product{
        &packed,  rows,      input_.data, input_.pitch, in_integers ? integers_.data() : nullptr,
        out.data, out.pitch, accumulates};
    for_each(threads_, [&](int64_t share) {
      kernels::multiply_panels(product, kernels::Interval{0, packed.panels()}.share(share, threads_));
    });
  }

  void normalize(const DecoderStack::Norm& norm, const float* x, int width, float* out) const {
    kernels::normalize_row({x, x + width}, norm.norm, weights_.values(norm.gain), weights_.values(norm.bias), out);
  }

  auto normalizing(const DecoderStack::Norm& norm) const {
    return [this, &norm](int64_t row, float* out) { normalize(norm, residual_[row], decoder().width(), out); };
  }

  kernels::PagedHead head_of(int64_t layer, int key_head, const Piece& piece) const {
    kernels::PagedHead head = head_;
    head.cache = cache_ + (layer * decoder().attention().key_heads + key_head) * head_bytes_;
    head.pages = piece.pages;
    return head;
  }

  void embed(int64_t row) const {
    const int width = decoder().width();
    kernels::unpack_row(weights_[decoder().embedding], rows_[row].token, residual_[row]);
    if (const float* table = weights_.values(decoder().positions)) {
      for (int i = 0; i < width; ++i) residual_[row][i] += table[int64_t{rows_[row].position} * width + i];
    }
  }

  void cache_row(int64_t index, int64_t row) const {
    const DecoderStack::Layer& layer = decoder().layers[index];
    const int heads = layer.attention.heads;
    const int key_heads = layer.attention.key_heads;
    const size_t size = head_.size;
    float* qkv = product_[row];
    for (int head = 0; !layer.head_norms.empty() && head < heads + key_heads; ++head)
      normalize(layer.head_norms[head < heads ? 0 : 1], qkv + head * size, head_.size, qkv + head * size);
    if (!angles_.empty())
      kernels::rotate_heads({qkv, (heads + key_heads) * size},
                            std::span(angles_).subspan(rows_[row].position * size, size));
    for (int head = 0; head < key_heads; ++head) {
      kernels::cache_token(head_of(index, head, *rows_[row].piece), rows_[row].position, qkv + (heads + head) * size,
                           qkv + (heads + key_heads + head) * size);
    }
  }

  void attend(int64_t index, const QueryRun& run) const {
    const int window = decoder().layers[index].attention.window;
    std::array<kernels::PagedQuery, kernels::kMostPagedQueries> queries;
    for (int64_t query = run.queries.begin; query < run.queries.end; ++query) {
      const int64_t row = query / group();
      const int64_t column = (int64_t{run.key_head} * group() + query % group()) * head_.size;
      const int end = rows_[row].position + 1;
      queries.at(query - run.queries.begin) = {
          product_[row] + column, input_[row] + column, {window > 0 ? std::max(0, end - window) : 0, end}};
    }
    kernels::attend_paged(head_of(index, run.key_head, *rows_[run.queries.begin / group()].piece),
                          std::span(queries).first(run.queries.size()), scores_[omp_get_thread_num()]);
  }

  template <class Write>
  void feed_forward(const DecoderStack::FeedForward& network, int64_t rows, const TokenRows& out, bool accumulates,
                    const Write& write) {
    const int inner = network.down.inputs;
    multiply(network.up, rows, product_, /*accumulates=*/false, write);
    multiply(network.down, rows, out, accumulates, [&](int64_t row, float* activated) {
      if (network.activation == op::Activation::kSilu) {
        kernels::swiglu({.gate = product_[row], .up = product_[row] + inner, .out = activated}, 0, inner);
      } else {
        kernels::gelu_row({product_[row], product_[row] + inner}, network.activation == op::Activation::kGeluTanh,
                          activated);
      }
    });
  }

  void mix_experts(const DecoderStack::Layer& layer, const op::Experts& experts) {
    const int width = decoder().width();
    multiply(layer.router, std::ssize(rows_), product_, /*accumulates=*/false, [&](int64_t row, float* out) {
      normalizing(layer.network_norm)(row, out);
      std::copy_n(out, width, normalized_[row]);
    });
#pragma omp single
    {
      routed_.assign(experts.count, {});
      for (int64_t row = 0; row < std::ssize(rows_); ++row)
        route(experts, {product_[row], product_[row] + experts.count}, row, routed_);
      experts_used_ += experts.count - static_cast<int>(std::ranges::count(routed_, 0, &std::vector<Routed>::size));
    }
    for (int expert = 0; expert < experts.count; ++expert) {
      const std::vector<Routed>& own = routed_[expert];
      if (own.empty()) continue;
      feed_forward(layer.networks[expert], std::ssize(own), product_, /*accumulates=*/false,
                   [&](int64_t i, float* out) { std::copy_n(normalized_[own[i].row], width, out); });
      for_each(std::ssize(own), [&](int64_t i) {
        for (int column = 0; column < width; ++column)
          residual_[own[i].row][column] += own[i].share * product_[i][column];
      });
    }
  }

  void forward() {
    const int64_t rows = std::ssize(rows_);
    const int64_t runs = std::ssize(runs_);
    for_each(rows, [&](int64_t row) { embed(row); });
    for (int64_t index = 0; index < std::ssize(decoder().layers); ++index) {
      const DecoderStack::Layer& layer = decoder().layers[index];
      multiply(layer.qkv, rows, product_, /*accumulates=*/false, normalizing(layer.attention_norm));
      for_each(rows, [&](int64_t row) { cache_row(index, row); });
#pragma omp for schedule(dynamic)
      for (int64_t run = 0; run < runs; ++run) attend(index, runs_[run]);
      multiply(layer.output, rows, residual_, /*accumulates=*/true, [](int64_t /*row*/, float* /*attended*/) {});
      if (layer.experts) {
        mix_experts(layer, *layer.experts);
      } else {
        feed_forward(layer.networks[0], rows, residual_, /*accumulates=*/true, normalizing(layer.network_norm));
      }
    }
    multiply(decoder().head, std::ssize(wanted_), logits_, /*accumulates=*/false,
             [&](int64_t i, float* out) { normalizing(decoder().final_norm)(wanted_[i], out); });
    for_each(std::ssize(wanted_),
             [&](int64_t i) { chosen_[i] = kernels::argmax({logits_[i], logits_[i] + decoder().vocabulary()}); });
  }

  TokenSetup setup_;
  int threads_;
  bool in_integers_;
  PackedDecoder weights_;
  std::vector<float> angles_;
  // Without its memory and pages.
  kernels::PagedHead head_;
  int64_t head_bytes_;
  Arena arena_;
  std::byte* cache_ = nullptr;
  TokenRows residual_, normalized_, input_, product_, logits_, scores_;
  std::vector<kernels::InputBlock> integers_;

  // Of the step at hand.
  std::vector<Row> rows_;
  std::vector<int64_t> wanted_;
  std::vector<QueryRun> runs_;
  std::vector<std::vector<Routed>> routed_;
  std::vector<std::optional<int>> chosen_;
  int experts_used_ = 0;
};

}  // namespace

std::unique_ptr<TokenModel> token_model(const TokenSetup& setup, const EngineSettings& settings,
                                        const Weights& weights) {
  kernels::limit_vector_width(vector_bits());
  return std::make_unique<CpuTokenModel>(setup, settings, weights);
}

}  // namespace gradmark::cpu
