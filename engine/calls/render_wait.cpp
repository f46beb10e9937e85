#include "engine/calls/render_wait.hpp"

#include <fmt/core.h>

#include "engine/base/masked_text.hpp"
#include "engine/base/overloaded.hpp"
#include "engine/base/text.hpp"
#include "engine/dag/params.hpp"
#include "engine/schema/schema.hpp"

namespace perdure {
namespace {

Error wait_fault(std::string message) { return {errors::kExpression, std::move(message)}; }

template <class T>
Result<T> in_wait_key(std::string_view key, Result<T> value) {
  if (value) return value;
  return Error{value.error().type, fmt::format("{}: {}", key, value.error().message)};
}

std::string quoted_excerpt(std::string_view text) { return to_json(Json(abbreviate(text, 100))); }

Result<Duration> render_timeout(const Template& timeout, const Scope& scope) {
  PERDURE_ASSIGN(const std::string text, timeout.render(scope));
  const Result<Duration> length = parse_duration(text);
  if (length && *length > Duration::zero()) return *length;
  return wait_fault(quoted_excerpt(text) + " is not a duration above zero, like 90s or 3d");
}

Result<SleepWait> render_what(const SleepDef& sleep, const Scope& scope, const Json* /*arguments*/) {
  PERDURE_ASSIGN(const std::string text, in_wait_key("sleep", sleep.length.render(scope)));
  return in_wait_key("sleep", parse_sleep(text));
}

Result<SignalWait> render_what(const SignalDef& signal, const Scope& scope, const Json* /*arguments*/) {
  PERDURE_ASSIGN(std::string name, in_wait_key("wait_for", signal.name.render(scope)));
  PERDURE_ASSIGN(std::string key, in_wait_key("wait_for", render_key(signal.key, scope)));
  return SignalWait{std::move(name), std::move(key)};
}

Result<QuestionWait> render_what(const QuestionDef& question, const Scope& scope, const Json* /*arguments*/) {
  PERDURE_ASSIGN(std::string text, in_wait_key("ask", question.text.render(scope)));
  return QuestionWait{std::move(text), question.schema};
}

Result<ChildWait> render_what(const ChildDef& child, const Scope& scope, const Json* arguments) {
  if (!child.params)
    return ChildWait{child.dag, arguments != nullptr ? arguments->as_object() : JsonObject()};
  PERDURE_ASSIGN(Json params, in_wait_key("params", child.params->render(scope)));
  if (!params.is_object())
    return wait_fault(fmt::format("params must be a map, and is {}", json_kind(params)));
  return ChildWait{child.dag, std::move(params.get_object())};
}

Result<void> check_question(const QuestionWait& question) {
  if (trim(question.text).empty() || question.text.size() > Limits::kQuestionBytes)
    return wait_fault(fmt::format("a question must have 1 to {} bytes of text", Limits::kQuestionBytes));
  if (question.schema.is_null()) return {};
  const auto schema = Schema::compile(question.schema);
  return schema ? Result<void>()
                : wait_fault("the question's schema cannot be used: " + schema.error().message);
}

Result<void> check_child(const ChildWait& child) {
  if (const std::string fault = check_id(child.dag); !fault.empty())
    return wait_fault(fmt::format("{} is not the id of a DAG: {}", quoted_excerpt(child.dag), fault));
  const auto variable = masked_variable_within(child.params);
  return variable ? masked_secret_error("the params for " + child.dag, *variable) : Result<void>();
}

}  // namespace

Result<WaitTarget> render_wait(const WaitDef& definition, const Scope& scope, const Json* arguments) {
  const auto render = [&](const auto& what) -> Result<WaitTarget> {
    PERDURE_ASSIGN(auto rendered, render_what(what, scope, arguments));
    return WaitTarget{.what = std::move(rendered), .is_callback = definition.is_callback};
  };
  PERDURE_ASSIGN(WaitTarget wait, std::visit(render, definition.what));
  if (definition.timeout) {
    PERDURE_ASSIGN(wait.timeout, in_wait_key("timeout", render_timeout(*definition.timeout, scope)));
  }
  PERDURE_TRY(check_wait(wait));
  return wait;
}

Result<SleepWait> parse_sleep(std::string_view length_or_time) {
  if (const Result<Duration> length = parse_duration(length_or_time)) return SleepWait{*length};
  if (const Result<Timestamp> time = parse_timestamp(trim(length_or_time))) return SleepWait{.until = *time};
  return wait_fault(
      quoted_excerpt(length_or_time) +
      " is neither a duration, like 90s or 3d, nor a time with its zone, like 2026-03-01T09:00:00Z");
}

Result<void> check_wait(const WaitTarget& wait) {
  if (const auto* signal = wait.as<SignalWait>()) return check_signal(*signal);
  if (const auto* question = wait.as<QuestionWait>()) return check_question(*question);
  if (const auto* child = wait.as<ChildWait>()) return check_child(*child);
  return {};
}

Result<void> check_signal(const SignalWait& signal) {
  if (const std::string fault = check_id(signal.name); !fault.empty())
    return wait_fault(
        fmt::format("{} is not a valid name for a signal: {}", quoted_excerpt(signal.name), fault));
  if (signal.key.size() > Limits::kKeyBytes)
    return wait_fault(fmt::format("a signal's key may have {} bytes at most", Limits::kKeyBytes));
  const auto variable = masked_variable_in(signal.key);
  return variable ? masked_secret_error("the key of signal " + signal.name, *variable) : Result<void>();
}

Result<std::string> render_key(const Template& key, const Scope& scope) {
  const auto refuse = [](std::string_view why) { return wait_fault(fmt::format("its key {}", why)); };
  std::string text;
  for (const Template::Part& part : key.parts) {
    const auto* hole = std::get_if<Expression>(&part);
    const Result<Json> value = hole != nullptr ? hole->evaluate(scope) : Json(std::get<std::string>(part));
    if (!value && value.error().type == errors::kMaskedSecret) return in_wait_key("key", value).error();
    if (!value) return refuse("cannot be made: " + value.error().message);
    if (hole != nullptr && (value->is_null() || *value == ""))
      return refuse(fmt::format("needs {}, which is empty", hole->source()));
    // A model that writes 17.0 means 17.
    text += value->is_string() ? json_to_text(*value) : canonical_json(*value);
  }
  if (text.size() > Limits::kKeyBytes)
    return refuse(fmt::format("is longer than {} bytes", Limits::kKeyBytes));
  return text;
}

Json show(const WaitTarget& wait) {
  return std::visit(
      Overloaded{
          [](const SleepWait& sleep) {
            return JsonObject{
                {"sleep", sleep.until ? format_timestamp(*sleep.until) : format_duration(sleep.length)}};
          },
          [](const SignalWait& signal) { return JsonObject{{"signal", signal.name}, {"key", signal.key}}; },
          [](const QuestionWait& question) {
            return JsonObject{{"question", question.text}, {"schema", question.schema}};
          },
          [](const ChildWait& child) { return JsonObject{{"dag", child.dag}, {"params", child.params}}; }},
      wait.what);
}

std::string describe(const SignalWait& signal) {
  return fmt::format("signal {}{}", signal.name,
                     signal.key.empty() ? "" : " for the key " + quoted_excerpt(signal.key));
}

}  // namespace perdure
