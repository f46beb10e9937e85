#include "engine/expression/template.hpp"

#include <fmt/core.h>

#include <optional>

#include "engine/expression/scanner.hpp"
#include "engine/expression/value.hpp"

namespace perdure {
namespace {

// If the hole at `offset` is exactly a secret, moves past it.
std::optional<SecretName> take_secret_hole(std::string_view source, std::size_t& offset) {
  ExpressionScanner scanner(source, offset);
  const std::size_t begin = scanner.offset();
  if (!scanner.take("secrets") || !scanner.take(".")) return std::nullopt;
  const std::string_view name = scanner.peek_word();
  if (name.empty() || !scanner.take(name) || !scanner.take("}}")) return std::nullopt;
  offset = scanner.token_end();
  return SecretName{std::string(name), begin};
}

Result<Template::Part, SyntaxError> take_template_hole(std::string_view source, std::size_t& offset) {
  if (auto secret = take_secret_hole(source, offset)) return Template::Part(*std::move(secret));
  auto expression = Expression::parse_hole(source, offset);
  if (expression) return Template::Part(*std::move(expression));
  SyntaxError error = expression.error();
  // Braces that were meant for another program fail at once, or never close.
  const bool at_an_end =
      error.offset == ExpressionScanner(source, offset).offset() || error.offset == source.size();
  if (at_an_end && error.message.starts_with("expected"))
    error.message += "; for plain braces write {{ '{{' }}";
  return error;
}

Result<void> check_rendered_bytes(std::size_t bytes) {
  const auto fits = check_value_bytes(bytes);
  if (!fits) return Error{errors::kPayloadTooLarge, fits.error().message};
  return {};
}

// `bytes` counts what has been rendered, so that rendering stops as soon as the whole cannot fit.
Result<Json> render_value_counting(const ValueTemplate& value, const Scope& scope, std::size_t& bytes) {
  if (const auto* constant = std::get_if<Json>(&value.content)) return *constant;
  if (const auto* text = std::get_if<Template>(&value.content)) {
    PERDURE_ASSIGN(Json leaf, ValueTemplate{*text}.render(scope));
    bytes += to_json(leaf).size();
    PERDURE_TRY(check_rendered_bytes(bytes));
    return leaf;
  }
  if (const auto* list = std::get_if<ValueTemplate::List>(&value.content)) {
    JsonArray items;
    for (const ValueTemplate& item : *list) {
      PERDURE_ASSIGN(Json rendered, render_value_counting(item, scope, bytes));
      items.push_back(std::move(rendered));
    }
    return Json(std::move(items));
  }
  JsonObject members;
  for (const auto& [key, member] : std::get<ValueTemplate::Map>(value.content)) {
    PERDURE_ASSIGN(members[key], render_value_counting(member, scope, bytes));
  }
  return Json(std::move(members));
}

}  // namespace

Result<Template, SyntaxError> Template::parse(std::string_view source) {
  Template parsed;
  for (std::size_t offset = 0; offset < source.size();) {
    const std::size_t open = std::min(source.find("{{", offset), source.size());
    if (open > offset) parsed.parts.emplace_back(std::string(source.substr(offset, open - offset)));
    if (open == source.size()) break;
    offset = open + 2;
    PERDURE_ASSIGN(Part hole, take_template_hole(source, offset));
    parsed.parts.push_back(std::move(hole));
  }
  return parsed;
}

Template Template::literal(std::string text) {
  Template plain;
  if (!text.empty()) plain.parts.emplace_back(std::move(text));
  return plain;
}

const Expression* Template::sole_expression() const {
  return parts.size() == 1 ? std::get_if<Expression>(&parts.front()) : nullptr;
}

std::vector<Reference> Template::references() const {
  std::vector<Reference> found;
  for (const Part& part : parts) {
    if (const auto* secret = std::get_if<SecretName>(&part)) {
      found.push_back({{"secrets", secret->name}, secret->offset});
    } else if (const auto* expression = std::get_if<Expression>(&part)) {
      for (Reference& reference : expression->references()) found.push_back(std::move(reference));
    }
  }
  return found;
}

Result<std::string> Template::render(const Scope& scope) const {
  std::string text;
  for (const Part& part : parts) {
    if (const auto* secret = std::get_if<SecretName>(&part)) {
      return Error{
          errors::kExpression,
          fmt::format("secrets.{} cannot be used here, where its value would be stored; secrets belong "
                      "in commands and requests",
                      secret->name)};
    }
    if (const auto* expression = std::get_if<Expression>(&part)) {
      PERDURE_ASSIGN(const Json value, expression->evaluate(scope));
      text += json_to_text(value);
    } else {
      text += std::get<std::string>(part);
    }
    PERDURE_TRY(check_rendered_bytes(text.size()));
  }
  return text;
}

Result<Json> ValueTemplate::render(const Scope& scope) const {
  if (const auto* text = std::get_if<Template>(&content)) {
    if (const Expression* expression = text->sole_expression()) return expression->evaluate(scope);
    PERDURE_ASSIGN(const std::string rendered, text->render(scope));
    return Json(rendered);
  }
  std::size_t bytes = 0;
  PERDURE_ASSIGN(Json value, render_value_counting(*this, scope, bytes));
  if (const auto size = measure_value(value); !size)
    return Error{errors::kPayloadTooLarge, size.error().message};
  return value;
}

}  // namespace perdure
