#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "engine/expression/template.hpp"
#include "tests/support/values.hpp"

namespace perdure {

// A scope whose names, `tasks` among them, are the members of one object.
class ObjectScope : public Scope {
 public:
  explicit ObjectScope(Json members) : members_(std::move(members)) {}

  const Json* root(std::string_view name) const override { return json_member(members_, name); }
  const Json* task_field(std::string_view task, std::string_view field) const override {
    const Json* tasks = root("tasks");
    const Json* found = tasks == nullptr ? nullptr : json_member(*tasks, task);
    return found == nullptr ? nullptr : json_member(*found, field);
  }

 private:
  Json members_;
};

inline ObjectScope scope_with_text(std::size_t bytes) {
  JsonObject members;
  members["text"].emplace_string().assign(bytes, 'x');
  return ObjectScope(std::move(members));
}

inline std::string repeated_text(std::string_view text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

// The value as JSON, or the message after "syntax error at N: " or the error's type.
inline std::string outcome_of_expression(std::string_view source, const Scope& scope) {
  const auto expression = Expression::parse(source);
  if (!expression) {
    return "syntax error at " + std::to_string(expression.error().offset) + ": " + expression.error().message;
  }
  const auto value = expression->evaluate(scope);
  return value ? to_json(*value) : value.error().type + ": " + value.error().message;
}

// Every string in the value becomes a template, as in a DAG file.
inline ValueTemplate value_template_from(const Json& value) {
  if (value.is_string()) return {*Template::parse(value.get_string())};
  if (const JsonArray* items = value.if_array()) {
    ValueTemplate::List list;
    for (const Json& item : *items) list.push_back(value_template_from(item));
    return {std::move(list)};
  }
  if (!value.is_object()) return {value};
  ValueTemplate::Map map;
  for (const auto& member : value.get_object())
    map.emplace_back(member.key(), value_template_from(member.value()));
  return {std::move(map)};
}

// An input, and all or part of what it should give.
using TextCases = std::initializer_list<std::pair<std::string_view, std::string_view>>;

}  // namespace perdure
