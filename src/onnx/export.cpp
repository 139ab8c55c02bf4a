#include "onnx/export.h"

#include <onnx.pb.h>

#include <array>
#include <map>

#include "base/error.h"
#include "base/overloaded.h"
#include "onnx/types.h"

namespace gradmark {
namespace {

using Names = std::vector<std::string>;
using Attributes = std::map<std::string, std::variant<int, float, Shape, std::string>>;

constexpr const char* kMicrosoft = "com.microsoft";

class Exporter {
 public:
  Exporter(const Graph& graph, const Weights& weights, bool any_batch, onnx::Graph& out)
      : graph_(&graph), weights_(&weights), any_batch_(any_batch), out_(&out) {}

  void add_all() {
    const std::vector<bool> needed = graph_->needed_for(graph_->output);
    for (int id = 0; id <= graph_->output; ++id) {
      const Node& node = graph_->nodes[id];
      if (!needed[id]) continue;
      if (const auto* input = std::get_if<op::Input>(&node.operation)) {
        declare(*out_->add_input(), id, input->type);
        continue;
      }
      translate(node);
      out_->mutable_node()->rbegin()->set_output(0, onnx_name(id));
    }
    declare(*out_->add_output(), graph_->output, DType::kFp32);
  }

 private:
  void declare(onnx::ValueInfo& value, int id, DType type) const {
    value.set_name(onnx_name(id));
    onnx::TensorType& tensor = *value.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(onnx_type(type));
    for (const int64_t size : graph_->nodes[id].shape) tensor.mutable_shape()->add_dim()->set_dim_value(size);
    if (any_batch_) tensor.mutable_shape()->mutable_dim(0)->set_dim_param("N");
  }

  // With an open batch, it is that of the first input.
  std::string shape_of(const Node& node) {
    if (!any_batch_) return list(node.shape);
    const std::string batch = emit("Shape", {onnx_name(graph_->inputs[0])}, {{"end", 1}});
    return emit("Concat", {batch, list({node.shape.begin() + 1, node.shape.end()})}, {{"axis", 0}});
  }

  template <class T>
  std::string constant(const std::vector<T>& values, const Shape& shape) {
    onnx::Tensor& tensor = *out_->add_initializer();
    tensor.set_name("c" + std::to_string(out_->initializer_size()));
    tensor.set_data_type(onnx_type(std::is_same_v<T, float> ? DType::kFp32 : DType::kInt64));
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    tensor.mutable_raw_data()->assign(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    return tensor.name();
  }
  std::string list(const Shape& values) { return constant(values, {std::ssize(values)}); }

  // Returns the name of its result.
  std::string emit(const std::string& kind, const Names& inputs, const Attributes& attributes = {},
                   const char* domain = "") {
    onnx::Node& node = *out_->add_node();
    node.set_op_type(kind);
    node.set_domain(domain);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output("t" + std::to_string(out_->node_size()));
    for (const auto& [name, value] : attributes) {
      onnx::Attribute& attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_type(std::array{2, 1, 7, 3}.at(value.index()));
      std::visit(Overloaded{[&](int i) { attribute.set_i(i); }, [&](float f) { attribute.set_f(f); },
                            [&](const Shape& ints) { attribute.mutable_ints()->Add(ints.begin(), ints.end()); },
                            [&](const std::string& s) { attribute.set_s(s); }},
                 value);
    }
    return node.output(0);
  }

  static Attributes window(const Shape& kernel, int stride, const Shape& padding, Attributes more) {
    more.insert({{"kernel_shape", kernel},
                 {"strides", Shape(2, stride)},
                 {"pads", Shape{padding[0], padding[1], padding[0], padding[1]}}});
    return more;
  }

  void activate(op::Activation activation, const std::string& x) {
    if (activation == op::Activation::kRelu6) {
      emit("Clip", {x, constant<float>({0}, {}), constant<float>({6}, {})});
    } else if (activation == op::Activation::kGelu || activation == op::Activation::kGeluTanh) {
      emit("Gelu", {x}, {{"approximate", std::string(activation == op::Activation::kGelu ? "none" : "tanh")}});
    } else if (const std::string gate = emit("Sigmoid", {x}); activation == op::Activation::kSilu) {
      emit("Mul", {x, gate});
    }
  }

  // The last node that it emits gives the value.
  void translate(const Node& node) {
    // The operands, and then the parameters.
    Names in;
    for (const int input : node.inputs) in.push_back(onnx_name(input));
    for (const int index : node.parameters)
      in.push_back(constant((*weights_)(graph_->parameters[index]), graph_->parameters[index].shape));
    std::visit<void>(
        Overloaded{[&](const op::Normalize& n) {
                     const Shape channels{std::ssize(n.mean), 1, 1};
                     const std::string bytes = emit("Transpose", in, {{"perm", Shape{0, 3, 1, 2}}});
                     const std::string centred = emit(
                         "Sub", {emit("Cast", {bytes}, {{"to", onnx_type(DType::kFp32)}}), constant(n.mean, channels)});
                     emit("Div", {centred, constant(n.deviation, channels)});
                   },
                   [&](const op::Learned&) { emit("Expand", {in[0], shape_of(node)}); },
                   [&](const op::Conv& conv) {
                     emit("Conv", in, window(conv.window(), conv.stride, conv.paddings(), {{"group", conv.groups}}));
                   },
                   [&](const op::BatchNorm& norm) { emit("BatchNormalization", in, {{"epsilon", norm.epsilon}}); },
                   [&](const op::Relu&) { emit("Relu", in); }, [&](const op::Add&) { emit("Add", in); },
                   [&](const op::MaxPool& pool) {
                     emit("MaxPool", in,
                          window(Shape(2, pool.kernel), pool.stride, Shape(2, pool.padding),
                                 {{"ceil_mode", pool.rounds_up ? 1 : 0}}));
                   },
                   [&](const op::AveragePool& pool) {
                     emit("AveragePool", in,
                          window(Shape(2, pool.kernel), 1, Shape(2, pool.kernel / 2),
                                 {{"count_include_pad", pool.counts_padding ? 1 : 0}}));
                   },
                   [&](const op::GlobalAveragePool&) { emit("Flatten", {emit("GlobalAveragePool", in)}); },
                   [&](const op::Linear& linear) {
                     if (node.shape.size() == 2)
                       return static_cast<void>(emit("Gemm", in, {{"transB", linear.transposed ? 0 : 1}}));
                     const std::string product =
                         emit("MatMul", {in[0], linear.transposed ? in[1] : emit("Transpose", {in[1]})});
                     if (linear.bias) emit("Add", {product, in[2]});
                   },
                   [&](op::Activation activation) { activate(activation, in[0]); },
                   [&](const op::Dropout&) { emit("Identity", in); },
                   [&](const op::Multiply&) {
                     emit("Mul", {in[0], node.shape.size() == 4 ? emit("Unsqueeze", {in[1], list({2, 3})}) : in[1]});
                   },
                   [&](const op::Concat& concat) { emit("Concat", in, {{"axis", concat.axis}}); },
                   [&](const op::Reshape&) { emit("Reshape", {in[0], shape_of(node)}); },
                   [&](const op::Transpose&) { emit("Transpose", in, {{"perm", Shape{0, 2, 1}}}); },
                   [&](op::Summarize how) {
                     if (how == op::Summarize::kMean) return emit("ReduceMean", {in[0], list({1})}, {{"keepdims", 0}});
                     return emit("Gather", {in[0], constant<int64_t>({how == op::Summarize::kFirst ? 0 : -1}, {})},
                                 {{"axis", 1}});
                   },
                   [&](const op::Embedding&) { emit("Gather", {in[1], in[0]}); },
                   [&](const op::Positions&) {
                     emit("Add", {in[0], emit("Slice", {in[1], list({0}), list({node.shape[1]})})});
                   },
                   [&](const op::LayerNorm& norm) { emit("LayerNormalization", in, {{"epsilon", norm.epsilon}}); },
                   // What ONNX Runtime's own optimiser for transformers would turn it into.
                   [&](const op::Attention& attention) {
                     emit("MultiHeadAttention", in, {{"num_heads", attention.heads}}, kMicrosoft);
                   },
                   [&](const OneOf<op::Input, op::OneHot, op::Lstm, op::CrossEntropy, op::BinaryCrossEntropy,
                                   op::MultiBox, op::Dot, op::Experts> auto&) {
                     throw Unsupported(kind_of(node.operation) + " has no ONNX form here", "use --engine torch");
                   }},
        node.operation);
  }

  const Graph* graph_;
  const Weights* weights_;
  bool any_batch_;
  onnx::Graph* out_;
};

}  // namespace

std::string export_onnx(const Graph& graph, const Weights& weights, bool any_batch) {
  onnx::Model model;
  model.set_ir_version(9);
  for (const auto& [domain, version] : {std::pair{"", 20}, {kMicrosoft, 1}}) {
    onnx::OperatorSet& set = *model.add_opset_import();
    set.set_domain(domain);
    set.set_version(version);
  }
  model.mutable_graph()->set_name("gradmark");
  Exporter(graph, weights, any_batch, *model.mutable_graph()).add_all();
  return model.SerializeAsString();
}

}  // namespace gradmark
