#include "cli/suite_plan.h"
#include "fuzz/harness.h"
#include "models/llama.h"
#include "onnx/file.h"
#include "report/prices/price_list.h"

// The parsers of models, suites and prices.
namespace gradmark {
namespace {

void build(const Model& model) { model.build(model.usual_size(Mode::kInfer, 1)); }

[[maybe_unused]] const bool kAddedTyped = add_parsers({
    {"onnx", [](std::string_view bytes) { build(onnx_file_model(as_file(bytes), {}, 7)); }},
    {"llama-config", [](std::string_view bytes) { build(llama("llama", "", read_llama_config(as_file(bytes)))); }},
    {"suite", [](std::string_view bytes) { plan_suite(parse_suite("fuzz.yaml", std::string(bytes)), {}); }},
    {"prices-csv", [](std::string_view bytes) { read_prices({{as_file(bytes)}}); }},
    {"prices-yaml", [](std::string_view bytes) { read_prices({{as_file(bytes, "input.yaml")}}); }},
    {"catalogue", [](std::string_view bytes) { read_prices({{as_file(bytes)}, {"n1+T4:1"}}); }},
});

}  // namespace
}  // namespace gradmark
