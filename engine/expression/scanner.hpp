#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "engine/expression/expression.hpp"

namespace perdure {

// Reads the tokens that the parser asks for, since what a hyphen or a brace means depends on where it stands.
// It always rests at the start of a token.
class ExpressionScanner {
 public:
  ExpressionScanner(std::string_view text, std::size_t offset);

  std::size_t offset() const { return offset_; }
  // Where the last token ended.
  std::size_t token_end() const { return token_end_; }
  std::string_view rest() const { return text_.substr(offset_); }

  // The name or keyword that comes next, or "".
  std::string_view peek_word() const;
  // Takes this symbol or whole word, if it comes next.
  bool take(std::string_view token);
  // Takes a name that follows a dot, with the hyphens that belong to it. "" if there is none.
  std::string_view take_key();
  std::string_view take_task_id();

  bool at_number() const;
  bool at_string() const;
  Result<Json, SyntaxError> take_number();
  Result<Json, SyntaxError> take_string();

  // For a token that does not fit, with advice if it is a habit from another language.
  SyntaxError expected(std::string_view wanted) const;

 private:
  std::string_view advance(std::size_t bytes);

  std::string_view text_;
  std::size_t offset_;
  std::size_t token_end_ = 0;
};

}  // namespace perdure
