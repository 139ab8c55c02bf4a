#include "compat/lambda/statements.h"

#include <fmt/format.h>

#include <cctype>

#include "base/error.h"

namespace gradmark::lambda {
namespace {

// Variables that are made of each other could double for ever.
constexpr size_t kLongestWord = 4096;

bool is_in(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

InputError unclosed(char mark) { return InputError{fmt::format("a {} is never closed", mark), "close it"}; }

}  // namespace

char StatementReader::take() {
  const char c = peek();
  if (at_ < text_.size()) ++at_;
  if (c == '\n') ++line_;
  return c;
}

// Comments and continued lines too.
void StatementReader::skip(std::string_view blanks) {
  while (true) {
    if (text_.compare(at_, 2, "\\\n") == 0) {
      take();
    } else if (peek() == '#') {
      at_ = std::min(text_.find('\n', at_), text_.size());
      continue;
    } else if (!is_in(peek(), blanks)) {
      return;
    }
    take();
  }
}

std::string StatementReader::enclosed(char open, char close) {
  std::string inner;
  for (int depth = 1;;) {
    const char c = take();
    if (c == '\0') throw unclosed(open);
    if (c == close && --depth == 0) return inner;
    if (c == open) ++depth;
    inner += c;
  }
}

// After a dollar sign.
std::string StatementReader::substitution() {
  std::string name;
  if (peek() == '(') return "$(" + enclosed(take(), ')') + ")";
  if (peek() == '{') {
    name = enclosed(take(), '}');
  } else {
    while (std::isalnum(static_cast<unsigned char>(peek())) != 0 || peek() == '_') name += take();
  }
  return variables_(name).value_or("${" + name + "}");
}

std::string StatementReader::word() {
  std::string text;
  bool in_quotes = false;
  while (in_quotes || (peek() != '\0' && !is_in(peek(), " \t\n;()"))) {
    const char c = take();
    if (c == '\0') throw unclosed('"');
    if (c == '"') {
      in_quotes = !in_quotes;
    } else if (c == '\'' && !in_quotes) {
      text += enclosed(c, c);
    } else if (c == '`') {
      text += "`" + enclosed(c, c) + "`";
    } else if (c == '\\') {
      if (const char escaped = take(); escaped != '\n') text += escaped;
    } else if (c == '$') {
      text += substitution();
    } else {
      text += c;
    }
    if (text.size() > kLongestWord) throw InputError("a word is far too long", "check its quotes");
  }
  return text;
}

std::optional<Statement> StatementReader::next() {
  skip(" \t\n;");
  if (at_ == text_.size()) return std::nullopt;
  Statement statement{start_line_ = line_};
  if (peek() == '\0') throw InputError("it is not text", "give one of Lambda's config_pytorch_*.sh");
  for (; peek() != '\0' && !is_in(peek(), "\n;"); skip(" \t")) {
    if (!is_in(peek(), "()")) {
      statement.words.push_back(word());
      continue;
    }
    if (take() == ')' || statement.words.empty() || !statement.words.back().ends_with('='))
      throw InputError("a parenthesis is out of place", "only an array may have one, as in NAME=( ... )");
    std::vector<std::string>& array = statement.array.emplace();
    for (skip(" \t\n"); peek() != ')'; skip(" \t\n")) {
      if (peek() == '\0' || is_in(peek(), "(;")) throw unclosed('(');
      array.push_back(word());
    }
    take();
    break;
  }
  return statement;
}

}  // namespace gradmark::lambda
