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
  std::size_t offset = 0;  // Bytes into the template's source.
};

// Text with `{{ }}` holes.
struct Template {
  using Part = std::variant<std::string, Expression, SecretName>;
  std::vector<Part> parts;

  static Result<Template, SyntaxError> parse(std::string_view source);
  static Template literal(std::string text);

  // The expression, if the template is wholly one `{{ }}`; otherwise null.
  const Expression* sole_expression() const;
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

// Completes the variant now. If a Map's pair is needed first, clang instantiates the two in a circle.
static_assert(noexcept(ValueTemplate{}));

}  // namespace perdure
