#include "fuzz/harness.h"
#include "machine/data_sheet_file.h"
#include "machine/data_sheets.h"
#include "models/hugging_face/config.h"
#include "onnx/file.h"
#include "options/suites/suite_plan.h"
#include "report/prices/price_list.h"
#include "weights/checkpoint.h"

// The parsers of models, suites, prices and data sheets.
namespace gradmark {
namespace {

void build(const Model& model) { model.build(model.usual_size(Mode::kInfer, 1)); }

// The first line is --shape, and the rest is the file.
void read_onnx_with_shapes(std::string_view bytes) {
  const size_t end = std::min(bytes.find('\n'), bytes.size());
  build(onnx_file_model(as_file(bytes.substr(std::min(end + 1, bytes.size()))), std::string(bytes.substr(0, end)), 7));
}

void read_shard_index(std::string_view bytes) {
  const fs::path index = as_file(bytes, "model.safetensors.index.json");
  save_safetensors(index.parent_path() / "a.safetensors", {{.name = "w", .shape = {1}}},
                   [](const Parameter&) { return std::vector{1.0F}; });
  const Checkpoint checkpoint(index);
}

[[maybe_unused]] const bool kAddedTyped = add_parsers({
    {"onnx", [](std::string_view bytes) { build(onnx_file_model(as_file(bytes), {}, 7)); }},
    {"onnx-shapes", read_onnx_with_shapes},
    {"data-sheets", [](std::string_view bytes) { parse_data_sheets("fuzz.yaml", std::string(bytes)); }},
    {"gpu-profile", [](std::string_view bytes) { usable_memory_of(bytes); }},
    {"llama-config", [](std::string_view bytes) { build(read_config("llama", as_file(bytes))); }},
    {"shard-index", read_shard_index},
    {"suite", [](std::string_view bytes) { plan_suite(parse_suite("fuzz.yaml", std::string(bytes)), {}); }},
    {"prices-csv", [](std::string_view bytes) { read_prices({{as_file(bytes)}}); }},
    {"prices-yaml", [](std::string_view bytes) { read_prices({{as_file(bytes, "input.yaml")}}); }},
    {"catalogue", [](std::string_view bytes) { read_prices({{as_file(bytes)}, {"n1+T4:1"}}); }},
});

}  // namespace
}  // namespace gradmark
