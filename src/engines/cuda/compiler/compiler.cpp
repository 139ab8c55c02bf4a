#include "engines/cuda/compiler/compiler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/overloaded.h"
#include "engines/cuda/compiler/layers.h"

namespace gradmark::cuda {
namespace {

// What the `sum` kernel takes.
constexpr size_t kMostTerms = 4;

void add_chain(Compiler& c, const Chain& chain) {
  c.plan.mark(Phase::kForward, chain.nodes);
  if (add_transformer_layer(c, chain.output)) return;
  const int id = chain.head;
  if (id < 0 || c.node(id).is<op::Conv, op::Linear>())
    return c.training ? add_training_chain(c, chain) : add_inference_chain(c, chain);
  const Operation& operation = c.node(id).operation;
  std::visit(
      Overloaded{
          [&](const op::Normalize&) { add_normalize(c, id); }, [&](const op::Learned&) { add_learned(c, id); },
          [&](const op::MaxPool&) { add_max_pool(c, id); }, [&](const op::AveragePool&) { add_average_pool(c, id); },
          [&](const op::GlobalAveragePool&) { add_global_average_pool(c, id); },
          [&](op::Activation) { add_sigmoid(c, id); }, [&](const op::Dropout&) { add_dropout(c, id); },
          [&](const op::Multiply&) { add_channel_scale(c, id); }, [&](const op::Concat&) { add_concat(c, id); },
          [&](const op::Reshape&) { add_flatten(c, id); }, [&](const op::CrossEntropy&) { add_cross_entropy(c, id); },
          [&](const op::Dot&) { add_dot(c, id); },
          // Chains and a transformer's layers were taken above, and the catalogue keeps the others from this compiler.
          [&](const OneOf<op::Input, op::Conv, op::Linear, op::BatchNorm, op::Add, op::Relu, op::Transpose,
                          op::Summarize, op::Embedding, op::Positions, op::OneHot, op::LayerNorm, op::Attention,
                          op::Lstm, op::BinaryCrossEntropy, op::MultiBox, op::Experts> auto&) {
            throw Error(kind_of(operation) + " cannot be compiled by itself");
          }},
      operation);
}

Tensor add_output(Compiler& c) {
  const Shape& shape = c.node(c.graph.output).shape;
  const Tensor output = c.plan.persistent(DType::kFp32, rows_of(shape), channels_of(shape));
  to_row_major(c, shape, c.values[c.graph.output], output);
  return output;
}

// With peers, each bucket of gradients starts its all-reduce as soon as it is complete.
void add_backward_pass(Compiler& c) {
  const bool exchanges = c.settings.peers != nullptr;
  const size_t bytes = c.parameters.bytes();
  const size_t unsent = c.tape.rewind(
      bytes, exchanges ? bucket_bytes(bytes) : SIZE_MAX,
      [&](size_t begin, size_t end) { c.plan.add(AllReduce{c.parameters.gradients(begin, end)}); },
      [&](const Tape::Entry& layer) {
        c.plan.mark(Phase::kBackward, layer.nodes);
        layer.append();
      });
  if (!exchanges) return;
  c.plan.mark(Phase::kExchange, {});
  const Grid one_thread = c.plan.grid(1, 1, 1);
  c.plan.add(launch("read_clock", one_thread, {c.state}, 0));
  if (unsent > 0) c.plan.add(AllReduce{c.parameters.gradients(0, unsent)});
  c.plan.add(AwaitAllReduces());
  c.plan.add(launch("read_clock", one_thread, {c.state}, 1));
}

}  // namespace

bool Compiler::is_aligned_concat(int id) const {
  return node(id).is<op::Concat>() && node(id).shape.size() != 3 && std::ranges::all_of(node(id).inputs, [&](int part) {
           return plan.width_for(channels_of(node(part).shape)) > 1;
         });
}

DType Compiler::type_of(int id) const {
  const bool is_stream =
      node(id).shape.size() == 3 && node(id).is<op::Add, op::Embedding, op::Positions, op::Dropout>();
  return training && is_stream ? DType::kFp32 : type;
}

Tensor Compiler::matrix_for(int id, DType of) {
  return plan.temporary(of, rows_of(node(id).shape), channels_of(node(id).shape));
}

Tensor Compiler::output_for(int id) {
  if (values[id]) return values[id];
  if (readers[id].size() != 1 || id == graph.output || !is_aligned_concat(readers[id][0])) {
    values[id] = matrix_for(id, in_int8[id] ? DType::kInt8 : type_of(id));
    // A maximum is one of its inputs, and need not be rounded again.
    const Tensor* pooled = node(id).is<op::MaxPool>() ? &values[node(id).inputs[0]] : nullptr;
    if (in_int8[id])
      values[id].scale =
          pooled != nullptr && pooled->type == DType::kInt8 ? pooled->scale : settings.ranges->at(id) / 127;
    return values[id];
  }
  int first = 0;
  for (const int part : node(readers[id][0]).inputs) {
    if (part == id) break;
    first += channels_of(node(part).shape);
  }
  return values[id] = output_for(readers[id][0]).columns(first, channels_of(node(id).shape));
}

Tensor Compiler::input(int id, int64_t rows, int channels) {
  return plan.input(graph.port_of(id), std::get<op::Input>(node(id).operation).type, rows, channels);
}

Trained Compiler::stacked(const std::vector<int>& indices, int64_t rows, int channels, bool has_narrow_gradient) {
  if (training)
    return parameters.declare_stacked(indices, rows, channels, has_narrow_gradient && settings.peers == nullptr);
  const Tensor constant =
      plan.constant({{}, type, rows, channels}, fmt::format("parameters {}", fmt::join(indices, " ")), {rows, channels},
                    [all = &graph.parameters, from = &weights, indices, count = rows * channels] {
                      std::vector<float> numbers;
                      numbers.reserve(count);
                      for (const int index : indices)
                        std::ranges::copy((*from)((*all)[index]), std::back_inserter(numbers));
                      numbers.resize(count);
                      return numbers;
                    });
  return {constant, constant};
}

Tensor Compiler::row_constant(int id, std::string_view what, int channels,
                              std::function<std::vector<float>()> row_values, DType of) {
  return plan.constant({{}, of, 1, channels}, fmt::format("{} {}", id, what), {1, channels}, std::move(row_values));
}

void Compiler::copy(const Tensor& from, const Tensor& to) {
  int width = plan.width_for(to.channels);
  for (const Tensor& tensor : {from, to}) {
    if (tensor.pitch % width != 0 || tensor.buffer.offset / size_of(tensor.type) % width != 0) width = 1;
  }
  plan.add(launch("sum", plan.grid(to.rows, to.channels, width), {from, {}, {}, {}, to}));
}

Tensor Compiler::dense(const Tensor& tensor, DType of) {
  if (tensor.is_dense() && tensor.type == of) return tensor;
  const Tensor copied = plan.temporary(of, tensor.rows, tensor.channels);
  copy(tensor, copied);
  return copied;
}

void Compiler::on_backward(int id, std::function<void()> backward) {
  if (training && node(id).needs_gradient) tape.record({std::move(backward), parameters.bytes(), plan.marked_nodes()});
}

void Compiler::contribute(int id, const Tensor& term) {
  if (node(id).needs_gradient) terms[id].push_back(term);
}

std::vector<Tensor> Compiler::gradient_terms(int id, size_t count) {
  std::vector<Tensor> parts = std::exchange(terms[id], {});
  while (parts.size() > count) {
    const auto taken = static_cast<ptrdiff_t>(std::min(parts.size(), kMostTerms));
    std::vector<Tensor> operands(parts.end() - taken, parts.end());
    parts.erase(parts.end() - taken, parts.end());
    operands.resize(kMostTerms);
    operands.push_back(parts.emplace_back(matrix_for(id, type_of(id))));
    plan.add(launch("sum", plan.grid(parts.back()), operands));
  }
  parts.resize(count);
  return parts;
}

Program compile(const Graph& graph, const EngineSettings& settings, const Weights& weights, int multiprocessors) {
  Program program{Plan(settings.policy().activations, multiprocessors)};
  Compiler c{program.plan, graph, weights, settings};
  for (const Chain& chain : chains_of(graph, c.training)) {
    // The loss may overwrite the logits.
    if (chain.output == graph.loss && settings.keeps_output) program.output = add_output(c);
    add_chain(c, chain);
  }
  if (!c.training) program.output = add_output(c);
  if (!c.training) return program;

  c.parameters.close();
  add_backward_pass(c);
  c.plan.mark(Phase::kUpdate, {});
  c.parameters.add_update(settings.optimizer, c.state, c.scaling_state);
  program.answer = c.plan.persistent(DType::kFp32, 1, kernels::kAnswerSize);
  c.plan.add(launch("finish_step", single_chunk(c.plan.grid(c.losses.count(), 1, 1)),
                    {c.state, c.scaling_state, c.losses.part(0, c.losses.count(), 1), program.answer}, c.loss_factor));
  for (int index = 0; index < std::ssize(graph.parameters); ++index) program.parameters.push_back(c.parameters[index]);
  program.state = c.state;
  program.flats = c.parameters.flats();
  return program;
}

}  // namespace gradmark::cuda
