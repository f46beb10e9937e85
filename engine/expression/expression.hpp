#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/json.hpp"

namespace perdure {

// The names an expression can see. Pointers stay valid for the scope's life.
class Scope {
 public:
  virtual ~Scope() = default;
  // `params`, `run`, `args` and so on, but never `tasks` or `secrets`. Null if the name is not in scope.
  virtual const Json* root(std::string_view name) const = 0;
  // `tasks.TASK.FIELD`. Null if there is no such task or field.
  virtual const Json* task_field(std::string_view task, std::string_view field) const = 0;
  // If so, a list is true where a condition is wanted unless it is empty.
  virtual bool takes_lists_as_conditions() const { return false; }
  // If so, a value may be masked text: it is only shown or recorded. Otherwise that is errors::kMaskedSecret.
  virtual bool shows_masked_text() const { return false; }
};

// A name that an expression reads, as far as its path is constant: `tasks.a.output[i]` gives
// {"tasks", "a", "output"}. The task and field after `tasks` are always constant.
struct Reference {
  std::vector<std::string> path;
  std::size_t offset = 0;  // Bytes into the source.
  bool optional = false;   // It stands where a missing name is allowed, as in default(NAME, ...).
};

struct SyntaxError {
  std::size_t offset = 0;  // Bytes into the source.
  std::string message;
};

// A parsed expression. Immutable and cheap to copy.
class Expression {
 public:
  struct Node;

  static Result<Expression, SyntaxError> parse(std::string_view source);
  // The expression in a template from `offset`, which moves past its `}}`. Offsets are into the template.
  static Result<Expression, SyntaxError> parse_hole(std::string_view source, std::size_t& offset);

  // Errors have the type errors::kExpression or errors::kMaskedSecret. A missing name is an error.
  Result<Json> evaluate(const Scope& scope) const;
  // As evaluate(), but anything other than true or false is an error.
  Result<bool> test(const Scope& scope) const;

  const std::string& source() const;
  std::vector<Reference> references() const;
  // It is wholly a call of json(), so its value is JSON text already.
  bool writes_json() const;

 private:
  struct Parsed;
  static Expression from_tree(Node root, std::string_view source);

  std::shared_ptr<const Parsed> parsed_;
};

}  // namespace perdure
