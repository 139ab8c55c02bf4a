#include "engines/cpu/plan/plan.h"

#include <omp.h>

#include <memory>
#include <utility>

#include "base/clock.h"
#include "engines/cpu/plan/isa.h"
#include "engines/cpu/plan/parallel.h"

namespace gradmark::cpu {
namespace {

using Tag = dnnl::memory::format_tag;

}  // namespace

Layout plain_layout(const Shape& shape, Type type) {
  constexpr std::array kByRank{Tag::a, Tag::ab, Tag::abc, Tag::abcd, Tag::abcde};
  return {shape, type, kByRank.at(shape.size() - 1)};
}

Layout any_layout(const Shape& shape, Type type) { return {shape, type, Tag::any}; }

std::shared_ptr<Constant> Constants::find_or_add(int parameter, const Layout& layout, std::string_view form) {
  for (auto [entry, last] = entries_.equal_range(parameter); entry != last; ++entry) {
    if (entry->second.layout == layout && entry->second.form == form) return entry->second.constant;
  }
  // Kernels read up to a whole block of channels past the end.
  auto constant = std::make_shared<Constant>(aligned(layout.get_size(), kernels::kLargestBlock * sizeof(float)));
  entries_.insert({parameter, {layout, std::string(form), constant}});
  return constant;
}

Plan::Plan(const EngineSettings& settings, std::shared_ptr<Constants> constants)
    : threads_(settings.threads),
      type_(settings.policy().activations == DType::kBf16 ? Type::bf16 : Type::f32),
      constants_(std::move(constants)) {
  // oneDNN divides the work when a primitive is described, so this comes first.
  omp_set_num_threads(threads_);
  kernels::limit_vector_width(vector_bits());
  block_ = std::max(8, kernels::lanes());
}

Layout Plan::blocked_layout(const Shape& shape) const {
  if (shape.size() == 3) return plain_layout(shape);
  if (shape.size() == 2) return blocked_layout({shape[0], shape[1], 1, 1}).reshape(shape);
  return {shape, type_, block_ == 16 ? Tag::aBcd16b : Tag::aBcd8b};
}

Tensor Plan::constant(int parameter, const Layout& layout, std::string_view form,
                      std::function<void(const Tensor&)> fill) {
  Tensor tensor{arena_.constant(constants_->find_or_add(parameter, layout, form)), layout};
  on_allocation([this, tensor, write = std::move(fill)] {
    if (arena_.owns(tensor.buffer)) write(tensor);
  });
  return tensor;
}

void Plan::add(const std::vector<Tensor>& uses, Action action) {
  for (const Tensor& tensor : uses) arena_.use(tensor.buffer, static_cast<int>(actions_.size()));
  actions_.push_back(std::move(action));
}

void Plan::add(const dnnl::primitive_desc_base& description, std::map<int, Tensor> arguments) {
  if (description.scratchpad_desc().get_size() > 0) {
    arguments[DNNL_ARG_SCRATCHPAD] = temporary(description.scratchpad_desc());
  }
  std::erase_if(arguments, [](const auto& argument) { return !argument.second; });

  struct Call {
    dnnl::primitive primitive;
    std::vector<dnnl::memory> memories;
    std::vector<dnnl_exec_arg_t> arguments;
  };
  const auto call = std::make_shared<Call>();
  on_allocation([this, call, description, arguments] {
    call->primitive = dnnl::primitive(description.get());
    for (const auto& [role, tensor] : arguments) {
      call->memories.emplace_back(tensor.layout, engine_, data(tensor));
      call->arguments.push_back({role, call->memories.back().get()});
    }
  });
  std::vector<Tensor> uses;
  uses.reserve(arguments.size());
  for (const auto& [role, tensor] : arguments) uses.push_back(tensor);
  // The C call, because the C++ one builds this argument list anew each time.
  add(uses, [this, call] {
    const auto count = static_cast<int>(call->arguments.size());
    dnnl::error::wrap_c_api(dnnl_primitive_execute(call->primitive.get(), stream_.get(), count, call->arguments.data()),
                            "could not execute a oneDNN primitive");
  });
}

dnnl::primitive_attr Plan::attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // Otherwise an environment variable could lower fp32 to bf16 behind our back.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

void Plan::clear(const Tensor& tensor) {
  add({tensor}, [this, tensor, bytes = static_cast<int64_t>(tensor.layout.get_size())] {
    parallel_ranges(bytes, [&](int64_t begin, int64_t end) {
      std::fill(data<std::byte>(tensor) + begin, data<std::byte>(tensor) + end, std::byte{});
    });
  });
}

void Plan::copy(const Tensor& from, const Tensor& to) {
  add(dnnl::reorder::primitive_desc(engine_, from.layout, engine_, to.layout, attributes()),
      {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

Tensor Plan::as(const Tensor& tensor, const Layout& layout) {
  if (tensor.layout == layout) return tensor;
  Tensor converted = temporary(layout);
  copy(tensor, converted);
  return converted;
}

void Plan::allocate(bool touches_pages) {
  // Threads that met a new huge page in the same layer would all wait for one to clear it.
  const std::span<std::byte> memory = arena_.allocate();
  constexpr int64_t kPage = 4096;
  if (touches_pages) parallel_for(std::ssize(memory) / kPage, [&](int64_t page) { memory[page * kPage] = {}; });
  for (const Action& action : std::exchange(on_allocation_, {})) action();
}

void Plan::run() {
  omp_set_num_threads(threads_);
  for (const Action& action : actions_) action();
}

void Plan::mark(Phase phase, std::vector<int> nodes) { parts_.push_back({{phase, std::move(nodes)}, actions_.size()}); }

std::vector<ProfileSpan> Plan::profile() {
  omp_set_num_threads(threads_);
  std::vector<ProfileSpan> spans;
  for (size_t part = 0; part < parts_.size(); ++part) {
    const size_t end = part + 1 < parts_.size() ? parts_[part + 1].first_action : actions_.size();
    const double start = now();
    for (size_t action = parts_[part].first_action; action < end; ++action) actions_[action]();
    spans.push_back({parts_[part].span.phase, parts_[part].span.nodes, now() - start});
  }
  return spans;
}

void Plan::write_from(float* values, const Tensor& to) {
  convert_now(plain_layout(to.layout.get_dims()), values, to.layout, data(to));
}

void Plan::read_into(float* values, const Tensor& from) {
  convert_now(from.layout, data(from), plain_layout(from.layout.get_dims()), values);
}

void Plan::write(std::vector<float> values, const Tensor& to) { write_from(values.data(), to); }

std::vector<float> Plan::read(const Tensor& from) {
  std::vector<float> values(element_count(from.layout.get_dims()));
  read_into(values.data(), from);
  return values;
}

std::vector<float> Plan::laid_out(std::vector<float> values, const Layout& layout) {
  if (layout == plain_layout(layout.get_dims())) return values;
  std::vector<float> result(layout.get_size() / sizeof(float));
  convert_now(plain_layout(layout.get_dims()), values.data(), layout, result.data());
  return result;
}

void Plan::convert_now(const Layout& from_layout, void* from, const Layout& to_layout, void* to) {
  dnnl::memory source(from_layout, engine_, from);
  dnnl::memory target(to_layout, engine_, to);
  dnnl::reorder(source, target).execute(stream_, source, target);
  stream_.wait();
}

}  // namespace gradmark::cpu
