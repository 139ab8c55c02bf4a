#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace gradmark::lambda {

// A line of bash, as far as configuration files use it.
struct Statement {
  int line = 0;
  // Without their quotes, and with variables filled in. What would take running stays as it is written.
  std::vector<std::string> words;
  // For `NAME=( ... )`, whose last word is then "NAME=".
  std::optional<std::vector<std::string>> array;
};

// Reads statements one at a time, since each may use the variables that those before it set.
class StatementReader {
 public:
  using Variables = std::function<std::optional<std::string>(const std::string& name)>;

  StatementReader(std::string text, Variables variables) : text_(std::move(text)), variables_(std::move(variables)) {}

  // Nothing at the end. Throws InputError.
  std::optional<Statement> next();
  // Where the latest statement starts.
  int line() const { return start_line_; }

 private:
  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  char take();
  void skip(std::string_view blanks);
  std::string word();
  std::string substitution();
  std::string enclosed(char open, char close);

  std::string text_;
  Variables variables_;
  size_t at_ = 0;
  int line_ = 1;
  int start_line_ = 1;
};

}  // namespace gradmark::lambda
