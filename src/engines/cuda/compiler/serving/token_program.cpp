#include "engines/cuda/compiler/serving/token_program.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "engines/cuda/compiler/serving/matrices.h"
#include "graph/rotary.h"

namespace gradmark::cuda {
namespace {

// Few enough that each may have the registers for a group of heads.
constexpr int kAttentionThreads = 128;
constexpr int kMostSplits = 32;

class TokenCompiler {
 public:
  TokenCompiler(TokenProgram& program, const TokenSetup& setup, const Weights& weights, int threads,
                int multiprocessors)
      : program_(&program),
        setup_(&setup),
        matrices_(program.plan, setup, weights, threads),
        multiprocessors_(multiprocessors),
        input_(plan().input(0, DType::kInt64, program.input.size, 1)) {}

  void compile() {
    const DecoderStack& decoder = setup_->decoder;
    stream_ = matrices_.add_lookup(decoder.embedding, column(layout().tokens, layout().rows));
    if (decoder.positions >= 0) {
      plan().add(
          launch("embedding", plan().grid(stream_),
                 {column(layout().positions, layout().rows), matrices_.plain(decoder.positions), stream_, stream_}, 1));
    }
    Tensor branch;
    for (size_t index = 0; index < decoder.layers.size(); ++index) {
      const DecoderStack::Layer& layer = decoder.layers[index];
      const Tensor qkv = matrices_.add_product(layer.qkv, add_norm(layer.attention_norm, branch));
      branch = matrices_.add_product(layer.output, add_attention(index, qkv));
      branch = add_network(layer.networks[0], add_norm(layer.network_norm, branch));
    }
    const Tensor states = add_norm(decoder.final_norm, branch);
    const Tensor wanted = plan().temporary(states.type, layout().sequences, states.channels);
    plan().add(launch("embedding", plan().grid(wanted), {column(layout().wanted, wanted.rows), states, {}, wanted}, 1));
    const Tensor logits = program_->logits = matrices_.add_product(decoder.head, wanted);
    program_->chosen = plan().persistent(DType::kFp32, logits.rows, 2);
    // This is the last action, so the logits stay as they are until the next step.
    plan().add(launch("argmax", plan().row_grid(logits.rows, logits.channels), {logits, program_->chosen},
                      decoder.vocabulary()));
  }

 private:
  Plan& plan() const { return program_->plan; }
  const TokenInput& layout() const { return program_->input; }
  Tensor column(int64_t first, int64_t rows) const { return input_.part(first, rows, 1); }

  // With a branch, x gets their sum.
  void add_norm_of(const DecoderStack::Norm& norm, const Tensor& x, const Tensor& branch, const Tensor& y) const {
    const op::LayerNorm& how = norm.norm;
    plan().add(launch(
        "layer_norm", plan().row_grid(x.rows * how.heads, x.channels / how.heads),
        {{}, x, branch, matrices_.plain(norm.gain), matrices_.plain(norm.bias), branch ? x : Tensor(), y, {}, {}},
        kernels::LayerNorm{how.epsilon, how.rms ? 1 : 0, how.heads}, kernels::Dropout{}));
  }

  // Adds the branch to the stream, and returns its norm.
  Tensor add_norm(const DecoderStack::Norm& norm, const Tensor& branch) const {
    const Tensor y = plan().like(stream_);
    add_norm_of(norm, stream_, branch, y);
    return y;
  }

  Tensor add_network(const DecoderStack::FeedForward& network, const Tensor& x) const {
    const int inner = network.down.inputs;
    const Tensor up = matrices_.add_product(network.up, x);
    const Tensor y = plan().temporary(x.type, x.rows, inner);
    if (network.activation == op::Activation::kSilu) {
      plan().add(launch("swiglu", plan().grid(y), {up.columns(0, inner), up.columns(inner, inner), {}, y, {}}));
    } else {
      plan().add(
          launch("gelu", plan().grid(y), {up, {}, y, {}}, network.activation == op::Activation::kGeluTanh ? 1 : 0));
    }
    return matrices_.add_product(network.down, y);
  }

  Tensor rotary_angles(const op::Attention& attention) const {
    if (attention.frequencies.empty()) return {};
    const Tensor like{{}, DType::kFp32, setup_->longest, setup_->decoder.head_size()};
    return plan().constant(like, "rotary", {like.rows, like.channels},
                           [attention, positions = like.rows] { return rotary_table(attention, positions); });
  }

  Tensor add_attention(size_t index, const Tensor& qkv) const {
    const DecoderStack::Layer& layer = setup_->decoder.layers[index];
    const op::Attention& attention = layer.attention;
    const int size = setup_->decoder.head_size();
    const Tensor queries = qkv.columns(0, attention.heads * size);
    const Tensor new_keys = qkv.columns(queries.channels, attention.key_heads * size);
    if (!layer.head_norms.empty()) {
      add_norm_of(layer.head_norms[0], queries, {}, queries);
      add_norm_of(layer.head_norms[1], new_keys, {}, new_keys);
    }
    const auto cache = [&](const char* part) {
      return plan().constant({{}, qkv.type, int64_t{setup_->pages} * kPageTokens, new_keys.channels},
                             fmt::format("cached {} {}", part, index), {}, {});
    };
    const AttendPrompts call{attention, queries, cache("keys"), cache("values"), plan().like(queries)};
    const kernels::Paging paging{attention.heads, attention.key_heads, size, kPageTokens, attention.window};
    plan().add(launch("cache_tokens", plan().grid(qkv.rows, qkv.channels / 2, plan().width_for(size / 2)),
                      {column(layout().positions, qkv.rows), column(layout().slots, qkv.rows), rotary_angles(attention),
                       qkv, call.keys, call.values},
                      paging));
    add_paged_attention(call, paging);
    plan().add(call);
    return call.output;
  }

  void add_paged_attention(const AttendPrompts& call, kernels::Paging paging) const {
    const int rows = layout().sequences;
    const int width = plan().width_for(paging.size);
    const int lanes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(paging.size / width)));
    const int keys_at_once = kAttentionThreads / lanes;
    for (paging.group = kernels::kMostGroup; paging.heads / paging.key_heads % paging.group != 0;) --paging.group;
    const int groups = paging.heads / paging.group;
    // Enough blocks to fill the GPU, as long as each has some turns to take.
    paging.splits = std::clamp(std::min(multiprocessors_ * kernels::kBlocksPerMultiprocessor / (rows * groups),
                                        setup_->longest / keys_at_once),
                               1, kMostSplits);
    const bool splits = paging.splits > 1;
    const int64_t parts = int64_t{rows} * paging.splits;
    const Tensor out = splits ? plan().temporary(DType::kFp32, parts, call.output.channels) : call.output;
    const Tensor sums = splits ? plan().temporary(DType::kFp32, parts, paging.heads) : Tensor();
    const Grid grid{{rows, paging.size, lanes, keys_at_once, groups, paging.splits}, width, rows};
    plan().add(launch("paged_attention", grid,
                      {column(layout().lengths, rows), input_.part(layout().pages, rows, layout().pages_each),
                       call.queries, call.keys, call.values, out, sums},
                      paging));
    if (splits)
      plan().add(launch("merge_attention", plan().grid(rows, out.channels, width), {out, sums, call.output}, paging));
  }

  TokenProgram* program_;
  const TokenSetup* setup_;
  ServedMatrices matrices_;
  int multiprocessors_;
  Tensor input_;
  // The residual stream.
  Tensor stream_;
};

}  // namespace

TokenInput::TokenInput(const TokenSetup& setup, int step_rows)
    : rows(step_rows),
      sequences(std::min(rows, setup.batch)),
      pages_each(pages_for(setup.longest)),
      positions(rows),
      slots(positions + rows),
      lengths(slots + rows),
      wanted(lengths + sequences),
      pages(wanted + sequences),
      size(pages + int64_t{sequences} * pages_each) {}

// Up to 16 rows, a step's time is that of reading the weights. From there, at most a third of the rows are padding.
std::vector<int> step_sizes(const TokenSetup& setup) {
  std::vector<int> sizes;
  for (int power = 1; power < setup.most_rows(); power *= 2) {
    sizes.push_back(power);
    if (power >= 16 && power * 3 / 2 < setup.most_rows()) sizes.push_back(power * 3 / 2);
  }
  sizes.push_back(setup.most_rows());
  return sizes;
}

TokenProgram compile_token_step(const TokenSetup& setup, int rows, const Weights& weights, int threads,
                                int multiprocessors) {
  TokenProgram program{{setup.format.type, multiprocessors}, {setup, rows}};
  TokenCompiler(program, setup, weights, threads, multiprocessors).compile();
  return program;
}

}  // namespace gradmark::cuda
