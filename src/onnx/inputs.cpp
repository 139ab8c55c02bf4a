#include "onnx/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>

#include "base/contains.h"
#include "base/error.h"
#include "base/text/text.h"
#include "onnx/axis_formula.h"

namespace gradmark {
namespace {

constexpr double kMostInputValues = 1e10;
constexpr auto kNameTheBatch = "mark another axis with N, as in --shape NAME=100xNx2, or give --shape batch=none";

bool mentions(const std::string& name, std::initializer_list<std::string_view> parts) {
  const std::string text = lower_case(name);
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string::npos; });
}

// Whether it is named as a size of one sample.
bool is_within_sample(const OnnxAxis& axis) { return mentions(axis.name, {"seq", "len", "time", "height", "width"}); }

bool is_integer(DType type) { return type == DType::kInt64 || type == DType::kInt32; }

// [3, height, width], or [3, 224, 224].
bool is_one_image(const OnnxInput& input) {
  const auto& axes = input.axes;
  return axes.size() == 3 && axes[0].size == 3 && !axes[0].is_open_in_file &&
         (axes[1].size == axes[2].size || (axes[1].is_open_in_file && axes[2].is_open_in_file));
}

// "input [batch, 3, 224, 224]"
std::string describe_input(const OnnxInput& input) {
  std::vector<std::string> sizes;
  for (const OnnxAxis& axis : input.axes) {
    const std::string name = axis.name.empty() ? "?" : axis.name;
    sizes.push_back(axis.size ? std::to_string(*axis.size) : name);
  }
  return fmt::format("{} [{}]", input.name, input.has_rank ? join(sizes, ", ") : "...");
}

// "3x224x224", where N stands for the batch.
std::optional<std::vector<OnnxAxis>> parse_sizes(std::string_view text) {
  std::vector<OnnxAxis> given;
  for (const std::string& part : split(lower_case(text), 'x')) {
    const auto size = parse_number<int>(trim(part));
    if (trim(part) != "n" && size.value_or(-1) < 0) return std::nullopt;
    given.push_back({.size = size, .is_batch = !size});
  }
  return given;
}

// A whole shape, or one without the axis at `batch`. Returns whether the input can have it.
bool give_shape(OnnxInput& input, std::vector<OnnxAxis> given, int64_t batch) {
  if (!input.has_rank) input = {input.name, input.type, std::vector<OnnxAxis>(given.size()), true, input.value};
  if (given.size() + 1 == input.axes.size()) given.emplace(given.begin() + batch);
  if (given.size() != input.axes.size()) return false;
  std::vector<OnnxAxis> axes = input.axes;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].size && given[i].size && axes[i].size != given[i].size) return false;
    if (given[i].size) axes[i].size = given[i].size;
    axes[i].is_batch = axes[i].is_batch || given[i].is_batch;
  }
  input.axes = std::move(axes);
  return true;
}

bool can_hold(DType type, double value) {
  const auto is_whole = [&](double least, double most) {
    return value == std::floor(value) && value >= least && value <= most;
  };
  switch (type) {
    case DType::kBool: return is_whole(0, 1);
    case DType::kInt8: return is_whole(0, 127);
    case DType::kUint8: return is_whole(0, 255);
    case DType::kInt32:
    case DType::kInt64: return is_whole(INT_MIN, INT_MAX);
    case DType::kFp32:
    case DType::kFp64: return std::abs(value) < 1e38;
    default: return false;
  }
}

// The one axis besides the batch that the file leaves open, if there is just one.
std::optional<int64_t> sequence_of(const OnnxInput& input) {
  const auto varies = [](const OnnxAxis& axis) { return axis.is_open_in_file && !axis.is_batch; };
  if (std::ranges::count_if(input.axes, varies) != 1) return std::nullopt;
  return std::ranges::find_if(input.axes, varies)->size;
}

}  // namespace

OnnxInputs::OnnxInputs(std::string path, std::vector<OnnxInput> inputs, const std::optional<std::string>& shapes,
                       std::optional<int> length)
    : path_(std::move(path)), inputs_(std::move(inputs)) {
  std::vector<std::string> described;
  for (const OnnxInput& input : inputs_) {
    described.push_back(describe_input(input));
    for (const OnnxAxis& axis : input.axes) {
      if (!axis.name.empty()) sizes_.try_emplace(axis.name);
    }
  }
  remedy_ =
      fmt::format("its inputs are {}; give sizes as --shape NAME=3x224x224 or --shape AXIS=128, with commas between",
                  join(described, ", "));
  for (const std::string& text : shapes ? split(*shapes, ',') : std::vector<std::string>()) apply(text);
  settle_batch_axes();
  share_named_sizes();
  settle_open_axes(length);
  settle_lengths();
  const auto is_empty = [&](const OnnxInput& input) {
    return element_count(shape_of(input, only_batch_.value_or(1))) == 0;
  };
  if (const auto empty = std::ranges::count_if(inputs_, is_empty); empty > 0 && empty == std::ssize(inputs_))
    refuse(path_ + " would be given nothing: every input is empty");
}

void OnnxInputs::refuse(const std::string& cause) const { throw InputError(cause, remedy_); }

// "NAME=1x3x224x224", "AXIS=128", "3x224x224", "NAME==64" or "batch=none".
void OnnxInputs::apply(const std::string& text) {
  const size_t mark = text.find_last_of("=:");
  const std::string name(trim(mark == std::string::npos ? "" : text.substr(0, mark)));
  const std::string_view rest = trim(std::string_view(text).substr(mark + 1));
  bool fits = false;
  if (name == "batch" && lower_case(rest) == "none") {
    has_batch_ = false;
    fits = true;
  } else if (name.ends_with('=')) {
    const auto value = parse_number<double>(rest);
    fits = value && give_value(std::string(trim(name.substr(0, name.size() - 1))), *value);
  } else if (const auto given = parse_sizes(rest)) {
    fits = give_sizes(name, *given);
  }
  if (!fits) refuse(fmt::format("--shape {} fits no input of {}", text, path_));
}

bool OnnxInputs::give_value(const std::string& name, double value) {
  const auto input = std::ranges::find(inputs_, name, &OnnxInput::name);
  if (input == inputs_.end()) return false;
  if (!can_hold(input->type, value)) {
    throw InputError(fmt::format("{}: its input {} cannot be filled with {}", path_, name, value),
                     "give a number that its type holds; inputs in fp16 and bf16 take none");
  }
  input->value = value;
  return true;
}

bool OnnxInputs::give_sizes(const std::string& name, const std::vector<OnnxAxis>& given) {
  bool fits = false;
  for (OnnxInput& input : inputs_) {
    if (name.empty() || name == input.name) {
      const auto batch = std::ranges::find_if(input.axes, [&](const OnnxAxis& axis) { return is_named_batch(axis); });
      fits = give_shape(input, given, batch == input.axes.end() ? 0 : batch - input.axes.begin()) || fits;
    }
    for (OnnxAxis& axis : input.axes) {
      if (name.empty() || axis.name != name || given.size() != 1) continue;
      axis.size = given[0].size;
      axis.is_batch = given[0].is_batch;
      fits = true;
    }
  }
  return fits;
}

// How an axis follows from others, if it does.
std::optional<std::string> OnnxInputs::formula_of(const std::string& axis) const {
  // A decoder's mask covers the cache and the new tokens. Optimum names its axis as if there were always one of those.
  const bool is_mask = contains({"past_sequence_length + 1", "total_sequence_length"}, axis);
  if (is_mask && sizes_.contains("past_sequence_length") && sizes_.contains("sequence_length"))
    return "past_sequence_length + sequence_length";
  const auto if_known = [&](const std::string& name) {
    return sizes_.contains(name) ? std::optional(1.0) : std::nullopt;
  };
  return work_out_axis(axis, if_known) ? std::optional(axis) : std::nullopt;
}

bool OnnxInputs::is_named_batch(const OnnxAxis& axis) const {
  return mentions(axis.name, {"batch"}) && !formula_of(axis.name);
}

// Where no name says, it is the first input's first axis, unless that is plainly something else.
OnnxAxis* OnnxInputs::guess_batch_axis() {
  if (inputs_.empty() || inputs_[0].axes.empty()) return nullptr;
  OnnxInput& input = inputs_[0];
  OnnxAxis& axis = input.axes[0];
  if (is_within_sample(axis) || is_one_image(input) || (axis.size > 1 && input.axes.size() == 1)) {
    notes_.push_back(fmt::format("{} is taken as one sample; mark a batch axis with N, as in --shape NAME=100xNx2",
                                 describe_input(input)));
    return nullptr;
  }
  if (axis.size != 1 && !contains({"n", "b", "bs"}, lower_case(axis.name)))
    notes_.push_back(
        fmt::format("the first axis of {} is taken as the batch; {}", describe_input(input), kNameTheBatch));
  return &axis;
}

void OnnxInputs::settle_batch_axes() {
  std::vector<OnnxAxis*> all;
  for (OnnxInput& input : inputs_) {
    for (OnnxAxis& axis : input.axes) all.push_back(&axis);
  }
  OnnxAxis* lead = nullptr;
  const auto marked = std::ranges::find_if(all, [](const OnnxAxis* axis) { return axis->is_batch; });
  if (marked != all.end()) {
    if (!has_batch_) refuse("--shape has both a batch axis and batch=none");
    lead = *marked;
  } else if (has_batch_) {
    const auto named = std::ranges::find_if(all, [&](const OnnxAxis* axis) { return is_named_batch(*axis); });
    lead = named != all.end() ? *named : guess_batch_axis();
  }
  if (lead == nullptr) {
    only_batch_ = 1;
    return;
  }
  lead->is_batch = true;
  for (OnnxAxis* axis : all)
    axis->is_batch = axis->is_batch || (!axis->name.empty() && axis->name == lead->name) || is_named_batch(*axis);
  // An input with no such axis has the batch first, where that is open.
  for (OnnxInput& input : inputs_) {
    if (input.axes.empty() || std::ranges::any_of(input.axes, &OnnxAxis::is_batch)) continue;
    OnnxAxis& first = input.axes[0];
    first.is_batch = !first.size && !is_within_sample(first) && !formula_of(first.name);
  }
  const auto fixed = std::ranges::find_if(all, [&](const OnnxAxis* axis) {
    return axis->size && (axis == lead || (!lead->name.empty() && axis->name == lead->name));
  });
  if (fixed == all.end()) return;
  only_batch_ = static_cast<int>(std::min<int64_t>((*fixed)->size.value_or(1), INT_MAX));
  if (only_batch_ == 0) refuse("--shape gives a batch of 0");
}

// An axis has the size that another of its name has been given.
void OnnxInputs::share_named_sizes() {
  for (const OnnxInput& input : inputs_) {
    for (const OnnxAxis& axis : input.axes) {
      if (axis.size && !axis.name.empty() && !sizes_[axis.name]) sizes_[axis.name] = axis.size;
    }
  }
}

void OnnxInputs::settle_open_axes(std::optional<int> length) {
  std::set<std::string> renamed;
  for (OnnxInput& input : inputs_) {
    if (!input.has_rank) refuse(fmt::format("{} has no size for the dynamic axis {}", path_, input.name));
    for (OnnxAxis& axis : input.axes) {
      if (!axis.size && !axis.name.empty()) axis.size = sizes_[axis.name];
      if (axis.size || axis.is_batch) continue;
      if (const auto formula = formula_of(axis.name)) {
        if (formula != axis.name && renamed.insert(axis.name).second)
          notes_.push_back(fmt::format("the axis {} is taken as {}", axis.name, *formula));
        continue;
      }
      if (!length) refuse(fmt::format("{} has no size for the dynamic axis {}", path_, input.name));
      axis.size = length;
      if (!axis.name.empty()) sizes_[axis.name] = length;
      takes_length_ = true;
    }
  }
  if (length && !takes_length_)
    notes_.push_back(fmt::format("--sequence-length is not used, since {} has no dynamic axis", path_));
}

// A model that is told that its sequence has one element does the work of one.
void OnnxInputs::settle_lengths() {
  for (OnnxInput& input : inputs_) {
    const std::string name = lower_case(input.name);
    const auto is_per_sample = [](const OnnxAxis& axis) { return axis.is_batch || axis.size == 1; };
    if (input.value || !is_integer(input.type) || !mentions(name, {"len"}) ||
        !std::ranges::all_of(input.axes, is_per_sample))
      continue;
    std::string whose;
    const bool is_own_length =
        (name.ends_with("len") || name.ends_with("lens") || name.ends_with("length") || name.ends_with("lengths")) &&
        !mentions(name, {"past", "cache", "total", "max", "min"});
    // "speech_lengths" goes with "speech", and a plain "length" with the first input.
    const auto namesake = std::ranges::find(inputs_, input.name.substr(0, input.name.rfind('_')), &OnnxInput::name);
    const OnnxInput& sequence = namesake != inputs_.end() && &*namesake != &input ? *namesake : inputs_[0];
    if (const auto size = sequence_of(sequence); size && is_own_length) {
      input.value = static_cast<double>(*size);
      whose = ", the length of " + sequence.name;
    }
    notes_.push_back(fmt::format("the input {0} is fed {1}{2}; --shape {0}==VALUE sets another", input.name,
                                 input.value.value_or(1), whose));
  }
}

Shape OnnxInputs::shape_of(const OnnxInput& input, int batch) const {
  const auto size_of_axis = [&](const std::string& name) -> std::optional<double> {
    return static_cast<double>(sizes_.at(name).value_or(batch));
  };
  Shape shape;
  double count = 1;
  for (const OnnxAxis& axis : input.axes) {
    auto size = static_cast<double>(axis.size.value_or(batch));
    if (const auto formula = axis.size || axis.is_batch ? std::nullopt : formula_of(axis.name))
      size = work_out_axis(*formula, size_of_axis).value_or(-1);
    if (std::isnan(size) || size < 0) refuse(fmt::format("{}: the axis {} comes to no size", path_, axis.name));
    // A large batch is for the check of memory to refuse.
    count *= axis.size || !axis.is_batch ? std::max(size, 1.0) : 1;
    if (count > kMostInputValues)
      refuse(fmt::format("{}: its input {} is too large, above 10^10 values", path_, input.name));
    shape.push_back(static_cast<int64_t>(size));
  }
  return shape;
}

void OnnxInputs::declare(const Builder& b, int batch) const {
  for (const OnnxInput& input : inputs_) {
    // 1 is a valid token, segment and mask alike.
    const bool is_index = is_integer(input.type) || input.type == DType::kBool;
    const bool is_byte = input.type == DType::kUint8 || input.type == DType::kInt8;
    const op::Input values{input.type, input.value.value_or(is_index ? 1 : 0), input.value.value_or(is_byte ? 256 : 1)};
    b.scope(input.name).input(values, shape_of(input, batch));
  }
}

}  // namespace gradmark
