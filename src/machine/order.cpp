#include "machine/order.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/contains.h"
#include "base/error.h"
#include "base/text/text.h"
#include "machine/data_sheets.h"

namespace gradmark {
namespace {

bool is_sxm_word(const std::string& word) { return word.starts_with("sxm") || word == "hgx" || word == "dgx"; }

bool is_sxm_board(const std::vector<std::string>& name) {
  if (contains(name, "pcie") || contains(name, "nvl")) return false;
  return std::ranges::any_of(name, [](const std::string& word) {
    return is_sxm_word(word) || contains({"h20", "h100", "h200", "h800", "b200", "b300"}, word);
  });
}

// Those that the driver's name must have.
std::string product_words(const std::string& model) {
  std::vector<std::string> words = words_in_gpu_name(model);
  std::erase_if(words, [](const std::string& word) {
    return is_sxm_word(word) || word.starts_with("hbm") || word.starts_with("gddr") || gibibytes_in(word, false) ||
           contains({"nvidia", "tesla", "geforce", "gpu", "gpus", "pcie", "tensor", "core"}, word);
  });
  return join(words, " ");
}

// Takes "8x", "8 x " or "8 " off the front.
std::optional<int> take_count(std::string_view& text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<int> count = parse_number<int>(text.substr(0, digits));
  const std::string_view rest = trim(text.substr(digits));
  const bool has_sign = rest.starts_with('x') || rest.starts_with('X') || rest.starts_with('*');
  const bool has_space =
      !rest.empty() && rest.size() < text.size() - digits && std::isalpha(static_cast<unsigned char>(rest[0])) != 0;
  // "4090 24GB" is a model.
  if (!count || (!has_sign && (!has_space || *count > 128))) return std::nullopt;
  text = trim(rest.substr(has_sign ? 1 : 0));
  return count;
}

}  // namespace

bool Order::is_model(std::string_view name) const {
  const std::vector<std::string> wanted = words_in_gpu_name(model);
  const bool is_sxm = is_sxm_board(words_in_gpu_name(name));
  if (is_sxm ? contains(wanted, "pcie") : std::ranges::any_of(wanted, is_sxm_word)) return false;
  return gpu_name_has(name, product_words(model));
}

std::optional<double> Order::gibibytes() const {
  for (const std::string& word : words_in_gpu_name(model)) {
    if (const auto size = gibibytes_in(word, false)) return size;
  }
  return std::nullopt;
}

Order parse_order(std::string_view option, std::string_view text) {
  const std::string plain = replace_all(replace_all(text, "\u00d7", "x"), "\u00a0", " ");
  std::string_view rest = trim(plain);
  const std::optional<int> first = take_count(rest);
  const std::optional<int> second = take_count(rest);
  Order order{second ? first : std::nullopt, second.value_or(first.value_or(0)), std::string(rest)};
  if (order.gpus < 1 || order.nodes.value_or(1) < 1 || product_words(order.model).empty()) {
    throw InputError(
        fmt::format("{}: '{}' is not a count of GPUs followed by their model", option, text),
        R"(write what each node has as "8xH100 SXM" or "4xA100 80GB"; "16x8xH100 SXM" also counts the nodes)");
  }
  return order;
}

}  // namespace gradmark
