#include "models/hugging_face/config.h"

#include <fmt/format.h>

#include "base/contains.h"
#include "base/error.h"
#include "base/json/json_file.h"
#include "models/gpt2.h"
#include "models/llama.h"

namespace gradmark {
namespace {

constexpr const char* kFamilies =
    "gradmark runs the model types llama, mistral, mixtral, qwen2, qwen3, qwen3_moe and gpt2";
constexpr int kMostPositions = 1 << 30;
constexpr int kMostLayers = 512;

// A JSON object of the file. A key that holds null counts as absent.
class ConfigKeys {
 public:
  ConfigKeys(fs::path file, nlohmann::json json) : file_(std::move(file)), json_(std::move(json)) {}

  [[noreturn]] void refuse(const std::string& cause,
                           const std::string& remedy = "correct it, or download the model again") const {
    throw InputError(fmt::format("{}: {}", file_.string(), cause), remedy);
  }

  bool has(const char* key) const { return json_.contains(key) && !json_[key].is_null(); }
  bool is_null(const char* key) const { return json_.contains(key) && json_[key].is_null(); }
  const nlohmann::json& operator[](const char* key) const { return json_[key]; }

  int count(const char* key, int most, std::optional<int> usual = {}, int least = 1) const {
    if (!has(key) && usual) return *usual;
    if (!has(key)) refuse(fmt::format("it has no {}", key));
    if (!json_[key].is_number_integer() || json_[key] < least || json_[key] > most)
      refuse(fmt::format("{} must be a whole number from {} to {}", key, least, most));
    return json_[key];
  }

  double number(const char* key, double usual) const {
    if (!has(key)) return usual;
    if (!json_[key].is_number() || json_[key] < 0) refuse(fmt::format("{} must be a number, and not negative", key));
    return json_[key];
  }

  float dropout(const char* key, double usual) const {
    if (number(key, usual) >= 1) refuse(fmt::format("{} must be below 1", key));
    return static_cast<float>(number(key, usual));
  }

  bool flag(const char* key, bool usual = false) const {
    if (has(key) && !json_[key].is_boolean()) refuse(fmt::format("{} must be true or false", key));
    return has(key) ? json_[key] == true : usual;
  }

  std::string text(const char* key, const std::string& usual) const {
    if (has(key) && !json_[key].is_string()) refuse(fmt::format("{} must be a name", key));
    return has(key) ? json_[key].get<std::string>() : usual;
  }

  nlohmann::json list(const char* key) const {
    if (has(key) && !json_[key].is_array()) refuse(fmt::format("{} must be a list", key));
    return has(key) ? json_[key] : nlohmann::json::array();
  }

  ConfigKeys object(const char* key) const {
    if (!json_[key].is_object()) refuse(fmt::format("its {} is not an object", key));
    return {file_, json_[key]};
  }

 private:
  fs::path file_;
  nlohmann::json json_;
};

// Cast to a dense type, such a model would give another model's figure.
void refuse_quantized(const ConfigKeys& keys) {
  for (const char* key : {"quantization_config", "compression_config", "quantization"}) {
    if (!keys.has(key) || keys[key].empty()) continue;
    const auto method = keys[key].find("quant_method");
    keys.refuse(
        fmt::format("its {} says that the model is quantised{}, and no engine runs it so", key,
                    method == keys[key].end() ? "" : " by " + method->dump()),
        fmt::format("to measure the same shape unquantised, remove {} from a copy of the file, in a folder of its own",
                    key));
  }
}

void read_rope(const ConfigKeys& rope, LlamaConfig& c) {
  c.rope_theta = rope.number("rope_theta", c.rope_theta);
  const std::string type = rope.text("rope_type", rope.text("type", "default"));
  if (type == "default") return;
  if (type != "llama3" && type != "linear") {
    rope.refuse(fmt::format("its rope_type is \"{}\", and only default, linear and llama3 are built in", type),
                "the speed is the same without it, so remove it from a copy of the file");
  }
  c.rope_scaling.factor = rope.number("factor", 1);
  if (type == "linear") return;
  c.rope_scaling = {c.rope_scaling.factor, rope.count("original_max_position_embeddings", kMostPositions),
                    rope.number("low_freq_factor", 1), rope.number("high_freq_factor", 4)};
}

void read_windows(const ConfigKeys& keys, const std::string& type, LlamaConfig& c) {
  const bool slides = type.starts_with("qwen") ? keys.flag("use_sliding_window") : type != "llama";
  if (!slides || keys.is_null("sliding_window")) return;
  const int window = keys.count("sliding_window", kMostPositions, type == "mixtral" ? 0 : 4096);
  c.windows.assign(c.num_hidden_layers, window);
  if (type != "qwen2" && type != "qwen3") return;
  const nlohmann::json kinds = keys.list("layer_types");
  if (!kinds.empty() && kinds.size() != c.windows.size()) keys.refuse("layer_types must have an entry for each layer");
  const int first = keys.count("max_window_layers", kMostPositions, 28, 0);
  for (int i = 0; i < c.num_hidden_layers; ++i) {
    if (kinds.empty() ? i < first : kinds[i] != "sliding_attention") c.windows[i] = 0;
  }
}

void read_experts(const ConfigKeys& keys, const std::string& type, LlamaConfig& c) {
  const char* key = keys.has("num_experts") ? "num_experts" : "num_local_experts";
  c.has_mixtrals_names = type == "mixtral";
  if (!c.has_mixtrals_names && type != "qwen3_moe") {
    if (keys.has(key) && keys[key] > 1)
      keys.refuse(fmt::format("its {} makes it a mixture of experts, which a {} is not", key, type), kFamilies);
    return;
  }
  c.experts.count = keys.count(key, (1 << 15) / c.num_hidden_layers);
  c.experts.chosen = keys.count("num_experts_per_tok", c.experts.count);
  c.experts.width = c.has_mixtrals_names ? c.intermediate_size : keys.count("moe_intermediate_size", 1 << 20);
  c.experts.renormalizes = c.has_mixtrals_names || keys.flag("norm_topk_prob");
  const int step = keys.count("decoder_sparse_step", kMostLayers, 1);
  const nlohmann::json dense = keys.list("mlp_only_layers");
  for (int i = 0; i < c.num_hidden_layers; ++i)
    c.is_sparse.push_back((i + 1) % step == 0 && std::ranges::count(dense, nlohmann::json(i)) == 0);
}

// What is absent takes the family's default in transformers.
LlamaConfig read_llama(const ConfigKeys& keys, const std::string& type) {
  if (const std::string activation = keys.text("hidden_act", "silu"); activation != "silu")
    keys.refuse(fmt::format("its hidden_act is \"{}\", and Llama's is silu", activation));
  const bool is_llama = type == "llama";
  const bool is_qwen = type.starts_with("qwen");
  LlamaConfig c{.vocab_size = keys.count("vocab_size", 1 << 22),
                .hidden_size = keys.count("hidden_size", 1 << 16),
                .intermediate_size = keys.count("intermediate_size", 1 << 20),
                .num_hidden_layers = keys.count("num_hidden_layers", kMostLayers),
                .num_attention_heads = keys.count("num_attention_heads", 1024)};
  int key_heads = type == "qwen3_moe" ? 4 : 32;
  if (!is_qwen) key_heads = 8;
  if (is_llama || keys.is_null("num_key_value_heads")) key_heads = c.num_attention_heads;
  c.num_key_value_heads = keys.count("num_key_value_heads", 1024, key_heads);
  c.head_dim = keys.count("head_dim", 4096, type == "qwen3" ? 128 : c.hidden_size / c.num_attention_heads);
  if (c.num_attention_heads % c.num_key_value_heads != 0)
    keys.refuse("num_key_value_heads does not divide num_attention_heads");
  if (c.head_dim % 2 != 0 || c.head_dim == 0) keys.refuse("its heads have no even size, which rotary positions need");
  if (!is_llama) c.max_position_embeddings = is_qwen ? 32'768 : 131'072;
  c.max_position_embeddings = keys.count("max_position_embeddings", kMostPositions, c.max_position_embeddings);
  c.rms_norm_eps = keys.number("rms_norm_eps", type == "mixtral" ? 1e-5 : 1e-6);
  c.attention_dropout = keys.dropout("attention_dropout", 0);
  c.tie_word_embeddings = keys.flag("tie_word_embeddings");
  c.qk_norm = type.starts_with("qwen3");
  c.output_bias = (is_llama || c.qk_norm) && keys.flag("attention_bias");
  c.qkv_bias = c.output_bias || type == "qwen2";
  c.mlp_bias = is_llama && keys.flag("mlp_bias");
  c.rope_theta = keys.number("rope_theta", type == "mixtral" ? 1e6 : c.rope_theta);
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    if (keys.has(key)) read_rope(keys.object(key), c);
  }
  read_windows(keys, type, c);
  read_experts(keys, type, c);
  return c;
}

Gpt2Config read_gpt2(const ConfigKeys& keys) {
  const Gpt2Config usual;
  Gpt2Config c{.vocab_size = keys.count("vocab_size", 1 << 22, usual.vocab_size),
               .n_positions = keys.count("n_positions", 1 << 20, usual.n_positions),
               .n_embd = keys.count("n_embd", 1 << 16, usual.n_embd),
               .n_layer = keys.count("n_layer", kMostLayers, usual.n_layer),
               .n_head = keys.count("n_head", 1024, usual.n_head)};
  if (c.n_embd % c.n_head != 0) keys.refuse("n_head does not divide n_embd");
  c.n_inner = keys.count("n_inner", 1 << 20, c.n_inner);
  const std::string activation = keys.text("activation_function", "gelu_new");
  if (!contains({"gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh"}, activation))
    keys.refuse(fmt::format("its activation_function is \"{}\", and GPT-2's is a GELU", activation));
  if (activation == "gelu") c.activation_function = op::Activation::kGelu;
  for (const auto& [key, wanted] : {std::pair{"scale_attn_weights", true},
                                    {"scale_attn_by_inverse_layer_idx", false},
                                    {"add_cross_attention", false}}) {
    if (keys.flag(key, wanted) != wanted)
      keys.refuse(fmt::format("its {} makes it another architecture than GPT-2", key), kFamilies);
  }
  c.embd_pdrop = keys.dropout("embd_pdrop", usual.embd_pdrop);
  c.attn_pdrop = keys.dropout("attn_pdrop", usual.attn_pdrop);
  c.resid_pdrop = keys.dropout("resid_pdrop", usual.resid_pdrop);
  c.layer_norm_epsilon = static_cast<float>(keys.number("layer_norm_epsilon", usual.layer_norm_epsilon));
  c.tie_word_embeddings = keys.flag("tie_word_embeddings", true);
  return c;
}

}  // namespace

Model read_config(std::string name, const fs::path& path) {
  std::error_code ignored;
  const fs::path file = fs::is_directory(path, ignored) ? path / "config.json" : path;
  const ConfigKeys keys(file, read_json_object(file, 20'000, "give the config.json of a Hugging Face model"));
  const std::string type = keys.text("model_type", "llama");
  if (!contains({"llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gpt2"}, type))
    keys.refuse(fmt::format("its model_type is \"{}\", which is another architecture", type), kFamilies);
  refuse_quantized(keys);
  if (type == "gpt2") return gpt2(std::move(name), "", read_gpt2(keys));
  Model model = llama(std::move(name), "", read_llama(keys, type));
  if (keys.flag("output_router_logits") || keys.number("router_jitter_noise", 0) > 0)
    model.notes.emplace_back("the router runs without the balancing loss or the noise that config.json asks for");
  return model;
}

}  // namespace gradmark
