#include "scheduler/api/exchange.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"

namespace perdure {

Result<JsonObject> parse_request_body(std::string_view text) {
  constexpr std::size_t kWrapping = 2;  // Levels of the request around a user's own value.
  auto body = parse_json(text, Limits::kNesting + kWrapping);
  if (!body) return Error{errors::kUsage, "the request's body is not JSON: " + body.error().message};
  if (!body->is_object()) return Error{errors::kUsage, "the request's body must be a JSON object"};
  return std::move(body->get_object());
}

Result<Inputs> Inputs::of(const ApiRequest& request) {
  Inputs inputs;
  inputs.from_query_ = request.method == "GET";
  for (const auto& [name, value] : request.query) {
    if (!inputs.from_query_)
      return Error{errors::kUsage, "this request takes its inputs as a JSON body, not in the query"};
    if (!inputs.values_.emplace(name, value).second) {
      return Error{errors::kUsage,
                   fmt::format("the query gives \"{}\" twice; separate values with commas", name)};
    }
  }
  if (inputs.from_query_ || request.body.empty()) return inputs;
  PERDURE_ASSIGN(inputs.values_, parse_request_body(request.body));
  return inputs;
}

Json* Inputs::take(std::string_view name) {
  known_.insert(name);
  Json* value = values_.if_contains(name);
  return value == nullptr || value->is_null() ? nullptr : value;
}

std::nullopt_t Inputs::refuse(std::string_view name, std::string_view wanted) {
  if (fault_.empty()) {
    fault_ =
        fmt::format("\"{}\" must be {}, not {}", name, wanted, abbreviate(to_json(values_.at(name)), 60));
  }
  return std::nullopt;
}

std::optional<std::string> Inputs::text(std::string_view name) {
  const Json* value = take(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) return refuse(name, "a string");
  return std::string(value->get_string());
}

bool Inputs::is_boolean(std::string_view name) {
  const Json* value = take(name);
  return value != nullptr && value->is_bool();
}

bool Inputs::flag(std::string_view name) {
  const Json* value = take(name);
  if (value != nullptr && !value->is_bool()) refuse(name, "true or false");
  return value != nullptr && *value == true;
}

std::optional<std::uint32_t> Inputs::number(std::string_view name) {
  const Json* value = take(name);
  if (value == nullptr) return std::nullopt;
  const auto read = from_query_ ? parse_json(value->get_string()) : Result<Json, JsonError>(*value);
  boost::json::error_code code;
  const auto number = read ? read->to_number<std::uint32_t>(code) : 0;
  if (!read || code) return refuse(name, "a whole number that is not negative");
  return number;
}

std::optional<std::vector<std::string>> Inputs::texts(std::string_view name) {
  const Json* value = take(name);
  if (value == nullptr) return std::nullopt;
  if (from_query_) return words(name);
  if (!value->is_array() || !std::ranges::all_of(value->get_array(), &Json::is_string)) {
    return refuse(name, "a list of strings");
  }
  std::vector<std::string> items;
  for (const Json& item : value->get_array()) items.emplace_back(item.get_string());
  return items;
}

std::optional<std::vector<std::string>> Inputs::words(std::string_view name) {
  const Json* value = take(name);
  if (value == nullptr || !value->is_string()) return texts(name);
  std::vector<std::string> pieces = split(value->get_string(), ',');
  // As from an unset variable; it must not mean "all".
  if (pieces.empty()) return refuse(name, "one value or more");
  return pieces;
}

std::optional<JsonObject> Inputs::object(std::string_view name) {
  Json* value = take(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_object()) return refuse(name, "an object");
  return std::move(value->get_object());
}

std::vector<Inputs> Inputs::objects(std::string_view name) {
  Json* value = take(name);
  std::vector<Inputs> items;
  if (value == nullptr) return items;
  if (!value->is_array() || !std::ranges::all_of(value->get_array(), &Json::is_object)) {
    refuse(name, "a list of objects");
    return items;
  }
  for (Json& item : value->get_array()) items.emplace_back(std::move(item.get_object()));
  return items;
}

std::optional<Json> Inputs::any(std::string_view name) {
  Json* value = take(name);
  return value == nullptr ? std::nullopt : std::optional<Json>(std::in_place, std::move(*value));
}

std::optional<Json> Inputs::any_or_null(std::string_view name) {
  std::optional<Json> value = any(name);
  if (!value && values_.contains(name)) value.emplace();
  return value;
}

Result<void> Inputs::finish() const {
  if (!fault_.empty()) return Error{errors::kUsage, fault_};
  for (const auto& value : values_) {
    if (known_.contains(value.key())) continue;
    return Error{errors::kUsage,
                 fmt::format("this request has no input \"{}\"{}", abbreviate(value.key(), 60),
                             did_you_mean(value.key(), {known_.begin(), known_.end()}))};
  }
  return {};
}

}  // namespace perdure
