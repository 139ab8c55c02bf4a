#include "cli/parser/parser.h"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <algorithm>

#include "base/contains.h"
#include "base/error.h"
#include "base/text/text.h"
#include "cli/parser/about.h"
#include "cli/parser/completion.h"
#include "cli/parser/man_page.h"
#include "compat/flags/dashes.h"
#include "report/terminal/console.h"

namespace gradmark {
namespace {

using Words = std::vector<std::string>;

std::string overview(const std::vector<Command>& commands, const std::string& prefix) {
  std::string text =
      "gradmark measures how fast a machine or a cluster trains and serves neural networks.\n\nCommands:\n";
  for (const Command& command : commands) {
    if (command.name.starts_with(prefix)) text += fmt::format("  {:<19}{}\n", command.name, command.summary);
  }
  return text +
         "\nTry `gradmark suite quick`. `gradmark COMMAND --help` lists a command's options.\n"
         "There are also --version, --man-page and --completion SHELL.\n";
}

// The text starts in one column, and wraps there.
std::string option_help(const Option& option) {
  constexpr size_t kIndent = 30;
  constexpr size_t kWidth = 120;
  std::string text;
  std::string line = fmt::format("  --{} {}", option.name, option.value);
  if (line.size() >= kIndent - 1) text = std::exchange(line, "") + "\n";
  for (const std::string& word : split_words(option.help)) {
    if (line.size() + 1 + word.size() > kWidth) text += std::exchange(line, "") + "\n";
    line.resize(std::max(line.size() + 1, kIndent), ' ');
    line += word;
  }
  return text + line + "\n";
}

std::string help_for(const Command& command) {
  std::string text = fmt::format("{}\n\nUsage: {}\n", command.summary, usage_of(command));
  for (const std::string& group : groups_of(command)) {
    text += fmt::format("\n{}:\n", group);
    for (const Option& option : command.options) {
      if (option.group == group && !option.hidden) text += option_help(option);
    }
  }
  return text + fmt::format("\nExample: gradmark {}\n", command.example);
}

// Takes the command's name off the front of the words. Null if they stop at a group of commands, or ask for help there.
const Command* take_command(const std::vector<Command>& commands, Words& words, std::string& prefix) {
  while (!words.empty() && words[0] != "--help" && words[0] != "-h" && words[0] != "help") {
    Words choices;
    for (const Command& command : commands) {
      if (!command.name.starts_with(prefix)) continue;
      const std::string word = split(command.name.substr(prefix.size()), ' ')[0];
      if (!contains(choices, word)) choices.push_back(word);
    }
    const std::string name = prefix + choices[index_of_choice("command", words[0], choices)];
    words.erase(words.begin());
    const auto found = std::ranges::find(commands, name, &Command::name);
    if (found != commands.end()) return &*found;
    prefix = name + " ";
  }
  return nullptr;
}

void refuse_unknown_options(const Command& command, const Words& words) {
  Words names;
  for (const Option& option : command.options) names.push_back("--" + option.name);
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string name = words[i].substr(0, words[i].find('='));
    if (name.size() < 2 || name[0] != '-' || name == "-o") continue;
    const auto known = std::ranges::find(names, name);
    if (known != names.end()) {
      const Option& option = command.options[known - names.begin()];
      if (option.value.empty() || name != words[i]) continue;
      ++i;
      if (i == words.size() || words[i].starts_with("--")) {
        throw InputError(fmt::format("{} needs a value", name),
                         fmt::format("{} {}: {}", name, option.value, option.help));
      }
      continue;
    }
    const auto guess = closest(name, names);
    throw InputError(
        fmt::format("`gradmark {}` has no option {}", command.name, name),
        guess ? fmt::format("did you mean {}?", *guess) : fmt::format("`gradmark {} --help` lists them", command.name));
  }
}

Arguments parse_arguments(const Command& command, Words words) {
  Arguments arguments;
  CLI::App app;
  app.set_help_flag();
  for (const Option& option : command.options) {
    const std::string name = "--" + option.name + (option.name == "output" ? ",-o" : "");
    if (option.value.empty()) {
      app.add_flag_callback(name, [&] { arguments.options[option.name] = {"true"}; });
    } else {
      app.add_option(name)->expected(1)->take_all()->each(
          [&](const std::string& value) { arguments.options[option.name].push_back(value); });
    }
  }
  app.allow_extras();
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what(), fmt::format("see `gradmark {} --help`", command.name));
  }
  arguments.operands = app.remaining();
  return arguments;
}

void check_counts(const Command& command, const Arguments& arguments) {
  for (const Option& option : command.options) {
    if (!option.repeats && arguments.all(option.name).size() > 1) {
      throw InputError(fmt::format("--{} is given twice", option.name),
                       option.takes_list() ? "give one list, with commas" : "give it once");
    }
  }
  const size_t wanted = command.operands.size();
  if (wanted == 1 && command.operands[0].starts_with('[')) return;
  const std::string example = "for example: gradmark " + command.example;
  if (arguments.operands.size() < wanted) {
    throw InputError(fmt::format("`gradmark {}` needs {}", command.name, command.operands[arguments.operands.size()]),
                     example);
  }
  if (arguments.operands.size() > wanted && (wanted == 0 || !command.operands.back().ends_with("..."))) {
    throw InputError(
        fmt::format("`gradmark {}` does not know what to do with '{}'", command.name, arguments.operands[wanted]),
        "write a list with commas and no spaces, and put a glob in quotes; " + example);
  }
}

// Returns whether the words ask about the program itself.
bool describe_program(const std::vector<Command>& commands, const Words& words) {
  if (words.empty()) return false;
  if (words[0] == "--completion" || words[0].starts_with("--completion=")) {
    const Words parts = split(join(words, "="), '=');
    if (parts.size() != 2) throw InputError("--completion needs one shell", "give bash, zsh or fish");
    print(completion_script(parts[1]));
    return true;
  }
  if (words[0] != "--version" && words[0] != "--man-page") return false;
  if (words.size() > 1) throw InputError(fmt::format("{} takes nothing more", words[0]), "give it alone");
  if (words[0] == "--version") {
    print_version();
  } else {
    print(man_page(commands));
  }
  return true;
}

}  // namespace

std::string usage_of(const Command& command) {
  return fmt::format("gradmark {} {}[OPTIONS]{}", command.name,
                     command.operands.empty() ? "" : join(command.operands, " ") + " ",
                     command.takes_rest ? " -- COMMAND..." : "");
}

Words groups_of(const Command& command) {
  Words groups;
  for (const Option& option : command.options) {
    if (!option.hidden && !contains(groups, option.group)) groups.push_back(option.group);
  }
  return groups;
}

std::optional<Invocation> parse_command_line(const std::vector<Command>& commands, Words words) {
  if (!words.empty() && words[0] == "--complete") {
    print(completions(commands, {words.begin() + 1, words.end()}));
    return std::nullopt;
  }
  for (std::string& word : words) {
    if (const auto note = mend_dashes(word)) print_message("note", *note, "");
  }
  if (describe_program(commands, words)) return std::nullopt;
  if (words.size() > 1 && words[0] == "help") std::ranges::rotate(words, words.begin() + 1), words.back() = "--help";
  std::string prefix;
  const Command* command = take_command(commands, words, prefix);
  if (command == nullptr) {
    if (words.empty() && !prefix.empty())
      throw InputError("`gradmark " + prefix + "...` needs a command", "see `gradmark " + prefix + "--help`");
    print(overview(commands, prefix));
    return std::nullopt;
  }
  if (command->operands == Words{kForeignFlags}) return Invocation{command, {.rest = std::move(words)}};
  Words rest;
  if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
    rest.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
    print(help_for(*command));
    return std::nullopt;
  }
  refuse_unknown_options(*command, words);
  Arguments arguments = parse_arguments(*command, std::move(words));
  Words& after_dashes = command->takes_rest ? arguments.rest : arguments.operands;
  after_dashes.insert(after_dashes.end(), rest.begin(), rest.end());
  check_counts(*command, arguments);
  return Invocation{command, std::move(arguments)};
}

}  // namespace gradmark
