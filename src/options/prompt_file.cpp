#include "options/prompt_file.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/contains.h"
#include "base/error.h"
#include "base/io/lines.h"
#include "base/text/text.h"

namespace gradmark {
namespace {

// ShareGPT's usual file has 670 MB.
constexpr int64_t kLargestPromptFile = 2'000'000'000;
constexpr int kDeepestPromptEntry = 32;
constexpr int kMostValuesInPromptEntry = 1'000'000;

class PromptReader {
 public:
  explicit PromptReader(fs::path file) : file_(std::move(file)) {}

  std::vector<std::string> read() {
    const std::string text = read_text(file_, kLargestPromptFile);
    const bool is_array = trim(text).starts_with('[');
    if (is_array) parse(text, /*entry_depth=*/1);
    for (size_t start = 0, line = 1; !is_array && start < text.size(); ++line) {
      const size_t end = std::min(text.find('\n', start), text.size());
      place_ = fmt::format(", line {}", line);
      if (const auto entry = trim(std::string_view(text).substr(start, end - start)); !entry.empty()) parse(entry, 0);
      start = end + 1;
    }
    place_.clear();
    if (prompts_.empty()) refuse("it has no prompts");
    return std::move(prompts_);
  }

 private:
  using Parsed = nlohmann::json;

  [[noreturn]] void refuse(const std::string& cause) const {
    throw InputError(fmt::format("{}{}: {}", file_.string(), place_, cause),
                     R"(write one {"prompt": "..."} on each line, or give ShareGPT's JSON)");
  }

  // Each entry is dropped once it has been read, so that only the text and the prompts take memory.
  void parse(std::string_view text, int entry_depth) {
    using enum Parsed::parse_event_t;
    int values = 0;
    int64_t entries = 0;
    const auto on_event = [&](int depth, Parsed::parse_event_t event, const Parsed& parsed) {
      if (depth > kDeepestPromptEntry || ++values > kMostValuesInPromptEntry) refuse("an entry is too large");
      if (depth != entry_depth || event == object_start || event == array_start) return true;
      if (entry_depth > 0) place_ = fmt::format(", entry {}", ++entries);
      values = 0;
      take(parsed);
      place_.resize(entry_depth > 0 ? 0 : place_.size());
      return false;
    };
    try {
      std::ignore = Parsed::parse(text, on_event);
    } catch (const Parsed::exception& error) {
      const std::string_view message = error.what();
      refuse(fmt::format("it is not JSON:{}", message.substr(message.find(']') + 1, 200)));
    }
  }

  void take(const Parsed& entry) {
    if (entry.contains("prompt")) {
      if (!entry["prompt"].is_string()) refuse("its `prompt` is not a text");
      if (trim(entry["prompt"].get_ref<const std::string&>()).empty()) refuse("its `prompt` is empty");
      prompts_.push_back(entry["prompt"]);
      return;
    }
    if (!entry.contains("conversations")) refuse("it has no `prompt`");
    // Some of ShareGPT's conversations are empty, or have lost their start.
    for (const Parsed& turn : entry["conversations"]) {
      if (!turn.contains("from") || !turn["from"].is_string()) refuse("a turn does not say whom it is `from`");
      const std::string speaker = lower_case(trim(turn["from"].get_ref<const std::string&>()));
      if (contains({"gpt", "chatgpt", "assistant", "model", "bard", "bing", "system"}, speaker)) continue;
      if (speaker != "human" && speaker != "user") refuse("its first turns are `from` neither a human nor a model");
      if (const std::string text = turn.at("value"); !trim(text).empty()) prompts_.push_back(text);
      return;
    }
  }

  fs::path file_;
  std::string place_;
  std::vector<std::string> prompts_;
};

}  // namespace

std::vector<std::string> read_prompts(const fs::path& file) { return PromptReader(file).read(); }

}  // namespace gradmark
