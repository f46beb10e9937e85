#include "scheduler/cli/options.hpp"

#include <fmt/format.h>

#include <charconv>

#include "engine/base/text.hpp"
#include "engine/dag/params.hpp"
#include "scheduler/runtime/dag_file.hpp"

namespace perdure {

Result<std::optional<std::uint32_t>> number_option(const Arguments& arguments, std::string_view flag) {
  const std::optional<std::string> given = arguments.one(flag);
  if (!given) return std::nullopt;
  const std::string_view text = *given;
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end()) return number;
  return Error{errors::kUsage,
               fmt::format("{} takes a whole number, not \"{}\"", flag, abbreviate(text, 60))};
}

Result<JsonObject> given_params(const Arguments& arguments) {
  JsonObject params;
  if (const auto file = arguments.one("--params-file")) {
    PERDURE_ASSIGN(const std::string bytes, read_input_file(*file));
    PERDURE_ASSIGN(params, parse_params_file(bytes, *file));
  }
  for (const std::string& param : arguments.all("--param")) {
    const std::size_t equals = param.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return Error{errors::kUsage,
                   fmt::format("--param takes NAME=VALUE, not \"{}\"", abbreviate(param, 60))};
    }
    if (find_invalid_utf8(param) != std::string::npos) {
      return Error{errors::kUsage,
                   fmt::format("--param {} is not UTF-8; convert it with iconv", param.substr(0, equals))};
    }
    params[param.substr(0, equals)] = param.substr(equals + 1);
  }
  return params;
}

JsonObject submitted_file(const Dag& dag) {
  return {{"path", dag.source.path}, {"document", *parse_json(dag.source.document, Limits::kStoredNesting)}};
}

StringPairs query_of(const Arguments& arguments, std::initializer_list<std::string> names) {
  StringPairs query;
  for (const std::string& name : names) {
    if (arguments.has("--" + name))
      query.emplace_back(name, fmt::format("{}", fmt::join(arguments.all("--" + name), ",")));
  }
  return query;
}

Result<Json> json_or_text(std::string_view flag, const std::string& text) {
  auto value = parse_json(text);
  if (value) return *std::move(value);
  if (trim(text).find_first_of("{[\"") != 0) return Json(text);
  return Error{errors::kUsage,
               fmt::format("{} begins like JSON, but is not: {}", flag, value.error().message)};
}

JsonObject texts_of(const Arguments& arguments, std::initializer_list<std::string> names) {
  JsonObject body;
  for (const std::string& name : names) {
    if (const auto value = arguments.one("--" + name)) body[name] = *value;
  }
  return body;
}

}  // namespace perdure
