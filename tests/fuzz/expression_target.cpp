// The input is read as an expression and as a template. JSON after a divider becomes `args`.

#include <fmt/core.h>

#include <optional>

#include "engine/base/text.hpp"
#include "engine/calls/render.hpp"
#include "engine/calls/render_payload.hpp"
#include "engine/expression/template.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/fuzz/targets.hpp"

namespace perdure {
namespace {

class FuzzedScope final : public Scope {
 public:
  explicit FuzzedScope(std::string_view args) {
    if (auto value = parse_json(args)) args_ = *std::move(value);
  }

  // A DAG's checks, and the order of its tasks, rest on an expression needing no more than this.
  FuzzedScope with_only(std::vector<Reference> declared) const {
    FuzzedScope narrow = *this;
    narrow.declared_ = std::move(declared);
    return narrow;
  }

  const Json* root(std::string_view name) const override {
    require(name != "secrets" && name != "tasks", name);
    if (!shows({name})) return nullptr;
    return name == "args" ? &args_ : json_member(usual(), name);
  }
  const Json* task_field(std::string_view task, std::string_view field) const override {
    return task == "a" && field == "output" && shows({"tasks", task, field}) ? &usual() : nullptr;
  }

 private:
  static const Json& usual() {
    static const Json names = *parse_json(R"({
      "run": {"id": "r1", "date": "2026-03-29", "scheduled_at": "2026-03-29T01:00:00.000Z"},
      "item": {"id": "T-17", "n": 850, "price": 19.99, "tags": ["a", "é", ""], "ok": true, "none": null},
      "params": {"most": 9223372036854775807, "least": -9223372036854775808, "huge": 18446744073709551615}})");
    return names;
  }

  bool shows(std::initializer_list<std::string_view> name) const {
    return !declared_ || std::ranges::any_of(*declared_, [&](const Reference& reference) {
      return std::ranges::mismatch(name, reference.path).in1 == name.end();
    });
  }

  Json args_;
  std::optional<std::vector<Reference>> declared_;
};

void check_syntax_error(const SyntaxError& error, std::string_view source) {
  require(error.offset <= source.size(), error.message);
  require_message(error.message);
}

void check_evaluation_error(const Error& error) {
  require(error.type == errors::kExpression || error.type == errors::kPayloadTooLarge, error.type);
  require_message(error.message);
}

// Passes over a wrapper that is refused for adding depth to an expression that was at the limit.
void check_same_value(const std::string& source, const Json& expected, const Scope& scope) {
  const auto parsed = Template::parse(source);
  if (!parsed) return require(parsed.error().message.find("64") != std::string::npos, parsed.error().message);
  const auto value = ValueTemplate{*parsed}.render(scope);
  require_same(value ? canonical_json(*value) : value.error().message, canonical_json(expected));
}

void check_expression(std::string_view source, const FuzzedScope& scope) {
  const auto expression = Expression::parse(source);
  if (!expression) return check_syntax_error(expression.error(), source);
  for (const Reference& reference : expression->references())
    require(!reference.path.empty() && reference.offset < source.size());
  const auto value = expression->evaluate(scope);
  if (!value) return check_evaluation_error(value.error());

  const std::string text = json_to_text(*value);
  require(is_utf8(text) && text.size() <= Limits::kPayloadBytes, text);
  if (text.size() > 10'000) return;
  require_storable(*value);
  const auto verdict = expression->test(scope);
  require(verdict ? *value == *verdict : !value->is_bool(), text);
  check_same_value(fmt::format("{{{{ {} }}}}", source), *value, scope.with_only(expression->references()));
  if (json_nesting(*value) > Limits::kNesting) return;
  check_same_value(fmt::format("{{{{ from_json(json({})) }}}}", source), *value, scope);
  check_same_value(fmt::format("{{{{ ({0}) == ({0}) }}}}", source), true, scope);
}

// Data adds no part to a URL.
void check_as_url(const Template& url, const Scope& scope) {
  const auto pieces = render_url(url, scope);
  if (!pieces) return check_evaluation_error(pieces.error());
  const auto separators = [](std::string text) {
    std::erase_if(text, [](char c) { return std::string_view("/?#&=@:").find(c) == std::string_view::npos; });
    return text;
  };
  std::string written;
  for (const Template::Part& part : url.parts) {
    if (const auto* text = std::get_if<std::string>(&part)) written += *text;
  }
  require_same(separators(show(*pieces)), separators(written));
}

// If a body is JSON with plain values in its holes, it is JSON with any values.
void check_as_json_body(const Template& body, const Scope& scope) {
  std::string plain;
  for (const Template::Part& part : body.parts) {
    if (std::holds_alternative<SecretName>(part)) return;
    plain += std::holds_alternative<Expression>(part) ? "[]" : std::get<std::string>(part);
  }
  // A string that is the whole body goes as it is.
  if (trim(plain) == "[]" || !parse_json(plain)) return;
  const auto payload = render_payload(ValueTemplate{body}, PayloadFormat::kJson, scope);
  if (!payload) return check_evaluation_error(payload.error());
  require(bool(parse_json(show(payload->pieces), Limits::kStoredNesting)), show(payload->pieces));
}

void check_template(std::string_view source, const FuzzedScope& scope) {
  const auto parsed = Template::parse(source);
  if (!parsed) return check_syntax_error(parsed.error(), source);
  if (!source.starts_with("{{")) check_as_url(*parsed, scope);
  check_as_json_body(*parsed, scope);
  const auto text = parsed->render(scope);
  if (!text) return check_evaluation_error(text.error());
  require(is_utf8(*text), *text);
  const auto again = parsed->render(scope.with_only(parsed->references()));
  require_same(again ? *again : again.error().message, *text);
  if (source.find("{{") == std::string_view::npos) require_same(*text, source);
}

}  // namespace

void fuzz_expression(std::string_view input) {
  // Expressions come from files that have been decoded.
  const std::string source = repair_utf8(std::string(take_input_part(input, kInputDivider)));
  const FuzzedScope scope(input);
  check_expression(source, scope);
  check_template(source, scope);
}

}  // namespace perdure
