#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "engine/expression/expression.hpp"

namespace perdure {

// `{{ secrets.NAME }}`. A secret stands alone in its braces: a value computed from one could not be masked.
struct SecretName {
  std::string name;
};

// Text with `{{ }}` holes.
struct Template {
  using Part = std::variant<std::string, Expression, SecretName>;
  std::vector<Part> parts;

  static Result<Template, SyntaxError> parse(std::string_view source);
  static Template literal(std::string text);

  // Secrets appear as {"secrets", NAME}.
  std::vector<Reference> references() const;
  // A secret is an error here; only engine/calls/render.hpp can leave a hole for one.
  Result<std::string> render(const Scope& scope) const;
};

// A JSON value whose strings are templates. A string that is wholly one `{{ }}` keeps its value's type.
struct ValueTemplate {
  using List = std::vector<ValueTemplate>;
  using Map = std::vector<std::pair<std::string, ValueTemplate>>;
  std::variant<Json, Template, List, Map> content;

  Result<Json> render(const Scope& scope) const;
};

}  // namespace perdure
