#pragma once

#include <dnnl.hpp>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engines/cpu/kernels/target.h"
#include "engines/cpu/plan/arena.h"
#include "engines/engine.h"

namespace gradmark::cpu {

using Layout = dnnl::memory::desc;
using Type = dnnl::memory::data_type;

struct Tensor {
  Buffer buffer;
  Layout layout;

  explicit operator bool() const { return static_cast<bool>(buffer); }
  kernels::Element element() const {
    return layout.get_data_type() == Type::bf16 ? kernels::Element::kBf16 : kernels::Element::kFp32;
  }
};

// Dense and row-major.
Layout plain_layout(const Shape& shape, Type type = Type::f32);
// For oneDNN to choose.
Layout any_layout(const Shape& shape, Type type);

// A model's constants. One parameter has several where plans lay it out differently.
class Constants {
 public:
  // `form` tells apart arrangements that the layout does not describe.
  std::shared_ptr<Constant> find_or_add(int parameter, const Layout& layout, std::string_view form);

 private:
  struct Entry {
    Layout layout;
    std::string form;
    std::shared_ptr<Constant> constant;
  };

  std::multimap<int, Entry> entries_;
};

// A whole step as a list of actions over one arena. Layers append to it; then it is allocated once and run many times.
class Plan {
 public:
  using Action = std::function<void()>;

  explicit Plan(const EngineSettings& settings, std::shared_ptr<Constants> constants = std::make_shared<Constants>());
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const dnnl::engine& engine() const { return engine_; }
  Arena& arena() { return arena_; }
  int threads() const { return threads_; }
  // What activations are stored as.
  Type type() const { return type_; }
  kernels::Element element() const { return type_ == Type::bf16 ? kernels::Element::kBf16 : kernels::Element::kFp32; }

  // Activations stay in [N][C / block][H][W][block] from layer to layer, with zeros in the last block's spare channels.
  // Sequences are row-major fp32.
  int block() const { return block_; }
  Layout blocked_layout(const Shape& shape) const;

  Tensor temporary(const Layout& layout) { return {arena_.temporary(layout.get_size()), layout}; }
  Tensor persistent(const Layout& layout) { return {arena_.persistent(layout.get_size()), layout}; }
  // Like a persistent one, and shared with the model's other plans. The first to be allocated calls `fill`.
  Tensor constant(int parameter, const Layout& layout, std::string_view form, std::function<void(const Tensor&)> fill);
  // Followed by zeros up to a whole block.
  Tensor persistent_vector(int64_t floats) {
    return {arena_.persistent(kernels::round_up(floats, kernels::kLargestBlock) * sizeof(float)),
            plain_layout({floats})};
  }

  template <class T = void>
  T* data(const Tensor& tensor) const {
    return arena_.at<T>(tensor.buffer);
  }

  // Appends our own code. `uses` must list every temporary that it touches; empty tensors are ignored.
  void add(const std::vector<Tensor>& uses, Action action);
  // Appends a oneDNN primitive that was described with attributes(), so that its scratch space is in the arena too.
  void add(const dnnl::primitive_desc_base& description, std::map<int, Tensor> arguments);
  static dnnl::primitive_attr attributes();

  void clear(const Tensor& tensor);
  void copy(const Tensor& from, const Tensor& to);
  // The tensor itself if it has that layout, and otherwise a copy that does.
  Tensor as(const Tensor& tensor, const Layout& layout);
  Tensor as_blocked(const Tensor& tensor) { return as(tensor, blocked_layout(tensor.layout.get_dims())); }

  // Runs once, when the arena has addresses.
  void on_allocation(Action action) { on_allocation_.push_back(std::move(action)); }
  // On a machine with several memory nodes, the thread that first writes a page decides where it lies. With
  // `touches_pages` all threads share that evenly; otherwise it is left to the actions.
  void allocate(bool touches_pages = false);
  void run();

  // What is appended from here on belongs to this part of the step.
  void mark(Phase phase, std::vector<int> nodes);
  const std::vector<int>& marked_nodes() const { return parts_.back().span.nodes; }
  // Runs, and times each part.
  std::vector<ProfileSpan> profile();

  // Immediate copies between row-major fp32 and a persistent tensor, for use outside a step.
  void write(std::vector<float> values, const Tensor& to);
  std::vector<float> read(const Tensor& from);
  // The same with no copy of the values.
  void write_from(float* values, const Tensor& to);
  void read_into(float* values, const Tensor& from);
  // Row-major values in another fp32 layout.
  std::vector<float> laid_out(std::vector<float> values, const Layout& layout);

 private:
  void convert_now(const Layout& from_layout, void* from, const Layout& to_layout, void* to);

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  int threads_;
  Type type_;
  int block_;
  Arena arena_;
  std::shared_ptr<Constants> constants_;
  std::vector<Action> on_allocation_;
  std::vector<Action> actions_;
  struct Part {
    ProfileSpan span;
    size_t first_action;
  };
  std::vector<Part> parts_;
};

}  // namespace gradmark::cpu
