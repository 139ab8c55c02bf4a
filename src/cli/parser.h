#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"

namespace gradmark {

// A command with this as its operands has a syntax of its own, and gets all of its words in Arguments::rest.
constexpr const char* kForeignFlags = "[FLAGS]";

struct Invocation {
  const Command* command = nullptr;
  Arguments arguments;
};

// `words` leaves out the program's name. Nothing if help or the version was asked for, which it has then printed.
// Throws InputError.
std::optional<Invocation> parse_command_line(const std::vector<Command>& commands, std::vector<std::string> words);

}  // namespace gradmark
