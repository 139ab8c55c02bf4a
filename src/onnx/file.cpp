#include "onnx/file.h"

#include <fmt/format.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <onnx.pb.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "onnx/types.h"

namespace gradmark {
namespace {

constexpr int64_t kOpen = -1;
constexpr double kMostValues = 1e12;
constexpr int kMostAxes = 32;
constexpr int kMostInputs = 10'000;
constexpr uint64_t kLargestStructure = 256'000'000;

struct FileInput {
  std::string name;
  DataType type;
  Shape shape;
  // Of each axis; empty where the file gives none.
  std::vector<std::string> axes;
  bool has_rank = true;
};

// Two bytes of a file can make a message of two hundred. Messages go into the arena and weights do not, so this stops
// feeding the parser once the arena is too large.
class MeteredSource final : public google::protobuf::io::CopyingInputStream {
 public:
  MeteredSource(int file, const google::protobuf::Arena& arena) : file_(file), arena_(&arena) {}

  bool is_over_limit() const { return arena_->SpaceAllocated() > kLargestStructure; }
  int Read(void* buffer, int size) override {
    return is_over_limit() ? -1 : static_cast<int>(TEMP_FAILURE_RETRY(::read(file_, buffer, size)));
  }

 private:
  int file_;
  const google::protobuf::Arena* arena_;
};

const onnx::Model& parse_onnx(const std::string& path, google::protobuf::Arena& arena) {
  const Descriptor file = open_for_reading(path);
  if (size_of(file) > INT_MAX) {
    throw InputError(path + " is larger than 2 GB, which is the limit of an ONNX file",
                     "export it with its weights as external data");
  }
  onnx::Model& model = *google::protobuf::Arena::Create<onnx::Model>(&arena);
  MeteredSource source(file.get(), arena);
  google::protobuf::io::CopyingInputStreamAdaptor stream(&source);
  const bool is_whole = model.ParseFromZeroCopyStream(&stream);
  if (source.is_over_limit()) {
    throw InputError(path + ": its graph is above the limit of 256 MB in memory, not counting the weights",
                     "check that it is the right file");
  }
  if (!is_whole || model.graph().output().empty() || model.opset_import().empty()) {
    throw InputError(path + " is not an ONNX model, or is cut short",
                     "export or download it again; a file of a few lines may be a Git LFS pointer");
  }
  return model;
}

op::OnnxFile count_weights(const std::string& path, const onnx::Graph& graph) {
  op::OnnxFile file{.path = path};
  for (const onnx::Tensor& tensor : graph.initializer()) {
    double count = 1;
    for (const int64_t size : tensor.dims()) count *= static_cast<double>(size);
    if (std::isnan(count) || count < 0 || count + static_cast<double>(file.parameters) > kMostValues) {
      throw InputError(fmt::format("{}: the tensor {} has an impossible size, or makes more than 10^12 weights", path,
                                   tensor.name()),
                       "export it again");
    }
    const auto known = std::ranges::find(kOnnxTypes, tensor.data_type()) - kOnnxTypes.begin();
    const auto type = known < std::ssize(kOnnxTypes) ? static_cast<DataType>(known) : DataType::kHalf;
    // These are shapes, indices and masks.
    if (type == DataType::kInt64 || type == DataType::kInt32 || type == DataType::kBool) continue;
    file.parameters += static_cast<int64_t>(count);
    file.parameter_bytes += static_cast<int64_t>(count) * size_of(type);
    file.is_fp32 = file.is_fp32 && type == DataType::kFloat;
  }
  return file;
}

std::vector<FileInput> inputs_in(const std::string& path, const onnx::Graph& graph) {
  std::set<std::string> weights;
  for (const onnx::Tensor& tensor : graph.initializer()) weights.insert(tensor.name());
  std::vector<FileInput> inputs;
  for (const onnx::ValueInfo& value : graph.input()) {
    if (weights.contains(value.name())) continue;
    const onnx::TensorType& tensor = value.type().tensor_type();
    const auto known = std::ranges::find(kOnnxTypes, tensor.elem_type()) - kOnnxTypes.begin();
    if (known == std::ssize(kOnnxTypes)) {
      throw InputError(
          fmt::format("{}: its input {} is not a tensor of a type that gradmark can make up", path, value.name()),
          "export it with inputs of floats, integers or booleans");
    }
    if (inputs.size() == kMostInputs || tensor.shape().dim_size() > kMostAxes)
      throw InputError(path + " has more than 10,000 inputs, or one with more than 32 axes", "export it again");
    FileInput& input = inputs.emplace_back(value.name(), static_cast<DataType>(known));
    input.has_rank = tensor.has_shape();
    for (const onnx::Dimension& axis : tensor.shape().dim()) {
      input.shape.push_back(axis.dim_value() > 0 ? axis.dim_value() : kOpen);
      input.axes.push_back(axis.dim_param());
    }
  }
  return inputs;
}

// "input [batch, 3, 224, 224]"
std::string describe_inputs(const std::vector<FileInput>& inputs) {
  std::vector<std::string> all;
  for (const FileInput& input : inputs) {
    std::vector<std::string> sizes;
    for (size_t i = 0; i < input.shape.size(); ++i) {
      const std::string axis = input.axes[i].empty() ? "?" : input.axes[i];
      sizes.push_back(input.shape[i] == kOpen ? axis : std::to_string(input.shape[i]));
    }
    all.push_back(fmt::format("{} [{}]", input.name, input.has_rank ? join(sizes, ", ") : "..."));
  }
  return join(all, ", ");
}

// A whole shape, or one without the batch. Returns whether the input can have it.
bool give_shape(FileInput& input, const Shape& given) {
  if (!input.has_rank) input = {input.name, input.type, given, std::vector<std::string>(given.size())};
  if (given.size() != input.shape.size() && given.size() + 1 != input.shape.size()) return false;
  Shape shape = input.shape;
  for (size_t i = shape.size() - given.size(); const int64_t size : given) {
    if (shape[i] != kOpen && shape[i] != size) return false;
    shape[i++] = size;
  }
  input.shape = shape;
  return true;
}

// "NAME=1x3x224x224", "AXIS=128" or "3x224x224". Returns whether it fits any input.
bool apply_shape(const std::string& text, std::vector<FileInput>& inputs) {
  const size_t mark = text.find_last_of("=:");
  const std::string name(trim(mark == std::string::npos ? "" : text.substr(0, mark)));
  Shape given;
  for (const std::string& part : split(lower_case(text.substr(mark + 1)), 'x')) {
    given.push_back(parse_number<int>(trim(part)).value_or(0));
    if (given.back() < 1) return false;
  }
  bool fits = false;
  for (FileInput& input : inputs) {
    if (name.empty() || name == input.name) fits = give_shape(input, given) || fits;
    for (size_t i = 0; i < input.shape.size() && !name.empty() && given.size() == 1; ++i) {
      if (input.axes[i] != name) continue;
      input.shape[i] = given[0];
      fits = true;
    }
  }
  return fits;
}

}  // namespace

bool is_onnx_file(std::string_view model) { return lower_case(model).ends_with(".onnx"); }

Model onnx_file_model(const std::string& path, const std::optional<std::string>& shapes, std::optional<int> length) {
  google::protobuf::Arena arena;
  const onnx::Model& parsed = parse_onnx(path, arena);
  std::vector<FileInput> inputs = inputs_in(path, parsed.graph());
  const std::string remedy =
      fmt::format("its inputs are {}; give sizes as --shape NAME=3x224x224 or --shape AXIS=128, with commas between",
                  describe_inputs(inputs));
  for (const std::string& text : shapes ? split(*shapes, ',') : std::vector<std::string>()) {
    if (!apply_shape(text, inputs)) throw InputError(fmt::format("--shape {} fits no input of {}", text, path), remedy);
  }

  Model model = without_images({.name = path, .unit = "samples/s", .usual_batch = 1});
  for (FileInput& input : inputs) {
    double count = input.shape.empty() || input.shape[0] == kOpen ? 1 : static_cast<double>(input.shape[0]);
    for (size_t i = 1; i < input.shape.size(); ++i) {
      if (input.shape[i] == kOpen) input.shape[i] = length.value_or(kOpen);
      input.has_rank = input.has_rank && input.shape[i] != kOpen;
      count *= static_cast<double>(input.shape[i]);
    }
    if (!input.has_rank) throw InputError(fmt::format("{} leaves the size of {} open", path, input.name), remedy);
    if (count > kMostValues / 100)
      throw InputError(fmt::format("{}: its input {} is too large, above 10^10 values", path, input.name), remedy);
  }
  // The first input's first axis is the batch, and other inputs' open first axes follow it.
  const Shape first = inputs.empty() ? Shape() : inputs[0].shape;
  if (first.empty() || first[0] != kOpen)
    model.only_batch = first.size() < 2 ? 1 : std::min<int64_t>(first[0], INT_MAX);
  model.define = [inputs, file = count_weights(path, parsed.graph())](const Builder& b, const ModelSize& size) {
    for (FileInput input : inputs) {
      std::ranges::replace(input.shape, kOpen, size.batch);
      // 1 is a valid token, segment and mask alike.
      const bool is_index =
          input.type == DataType::kInt64 || input.type == DataType::kInt32 || input.type == DataType::kBool;
      const bool is_byte = input.type == DataType::kUint8 || input.type == DataType::kInt8;
      b.scope(input.name).input({input.type, is_index ? 1.0 : 0.0, is_byte ? 256.0 : 1.0}, input.shape);
    }
    b.whole_model(file, {});
  };
  return model;
}

}  // namespace gradmark
