#include "cli/parser/completion.h"

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "base/text/text.h"
#include "cli/parser/parser.h"
#include "cluster/manifests/job_spec.h"
#include "models/catalog.h"
#include "options/suites/suite_file.h"

namespace gradmark {
namespace {

constexpr const char* kBashScript = R"script(_gradmark() {
  mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gradmark gradmark
)script";

constexpr const char* kZshScript = R"script(#compdef gradmark
_gradmark() {
  local -a found
  found=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (($#found)); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _gradmark ]]; then _gradmark; else compdef _gradmark gradmark; fi
)script";

constexpr const char* kFishScript = R"script(function __gradmark_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l found ($words[1] --complete $words[2..] "$last" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$last"
    end
end
complete -c gradmark -f -a '(__gradmark_complete)'
)script";

using Typed = std::span<const std::string>;

std::vector<std::string> operand_choices(const std::string& operand) {
  std::vector<std::string> names;
  if (operand == "MODEL" || operand == "[MODEL]") {
    for (const Model& model : all_models()) names.push_back(model.name);
  } else if (operand == "KIND") {
    names = all_names<ManifestKind>();
  } else if (operand == "NAME|FILE") {
    names = built_in_suites();
  }
  return names;
}

// `typed` is what stands between the command's name and the word that is being typed.
std::vector<std::string> choices_within(const Command& command, Typed typed, const std::string& last) {
  if (command.operands == std::vector<std::string>{kForeignFlags}) return {};
  size_t operands = 0;
  bool wants_value = false;
  for (const std::string& word : typed) {
    if (word == "--") return {};
    // bash divides --name=value into three words.
    if (word == "=") continue;
    if (!wants_value && !word.starts_with('-')) ++operands;
    wants_value = std::ranges::any_of(command.options, [&](const Option& option) {
      return !option.value.empty() && (word == "--" + option.name || (word == "-o" && option.name == "output"));
    });
  }
  if (wants_value) return {};
  if (!last.starts_with('-'))
    return operand_choices(operands < command.operands.size() ? command.operands[operands] : "");
  std::vector<std::string> names{"--help"};
  for (const Option& option : command.options) {
    if (!option.hidden) names.push_back("--" + option.name);
  }
  return names;
}

std::vector<std::string> choices_after(const std::vector<Command>& commands, Typed typed, const std::string& last) {
  if (typed.empty() && last.starts_with('-')) return {"--completion", "--help", "--man-page", "--version"};
  if (typed.size() == 1 && typed[0] == "--completion") return {"bash", "fish", "zsh"};
  std::vector<std::string> next;
  for (const Command& command : commands) {
    const std::vector<std::string> name = split(command.name, ' ');
    const size_t shared = std::min(name.size(), typed.size());
    if (!std::ranges::equal(Typed(name).first(shared), typed.first(shared))) continue;
    if (shared < name.size()) {
      next.push_back(name[shared]);
      continue;
    }
    const Typed own = typed.subspan(shared);
    const auto dashes = std::ranges::find(own, "--");
    if (command.takes_rest && dashes != own.end()) return choices_after(commands, {dashes + 1, own.end()}, last);
    return choices_within(command, own, last);
  }
  return next;
}

}  // namespace

std::string completion_script(const std::string& shell) {
  return std::array{kBashScript, kZshScript, kFishScript}.at(index_of_choice("shell", shell, {"bash", "zsh", "fish"}));
}

std::string completions(const std::vector<Command>& commands, std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  const std::vector<std::string> choices = choices_after(commands, Typed(words).first(words.size() - 1), words.back());
  std::string text;
  for (const std::string& choice : std::set(choices.begin(), choices.end())) {
    if (choice.starts_with(words.back())) text += choice + "\n";
  }
  return text;
}

}  // namespace gradmark
