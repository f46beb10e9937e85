#include "engine/dag/params.hpp"

#include <fmt/format.h>

#include <vector>

#include "engine/dag/document.hpp"
#include "engine/dag/scalar.hpp"

namespace perdure {
namespace {

// The value of YAML or JSON text, or its problems, one a line.
Result<Json> read_param_document(std::string_view bytes, const std::string& shown_path, DocKind wanted) {
  ProblemList problems;
  const Document document = read_document(bytes, shown_path, problems);
  if (document.root != nullptr) {
    check_numbers(*document.root, problems);
    if (document.root->kind != wanted) {
      problems.error(document.root->offset, R"(the file must be a map of "name: value" entries)");
    }
    if (!problems.failed()) return expand_node(*document.root);
  }
  std::vector<std::string> lines;
  for (const Problem& problem : problems.located(document.text, shown_path))
    lines.push_back(describe(problem));
  return Error{errors::kUsage, fmt::format("{}", fmt::join(lines, "\n"))};
}

std::optional<Json> param_text_as(std::string_view text, const Json& like) {
  text = trim(text);
  if (like.is_number()) return spelt_number(text);
  if (like.is_bool()) {
    const std::optional<bool> flag = spelt_boolean(text);
    return flag ? std::optional(Json(*flag)) : std::nullopt;
  }
  Result<Json> value = read_param_document(text, "", like.is_array() ? DocKind::kList : DocKind::kMap);
  return value ? std::optional(*std::move(value)) : std::nullopt;
}

std::string_view param_type_advice(const Json& fallback, const Json& given) {
  if (fallback.is_string()) return given.is_null() ? "" : "; put it in quotes";
  if (fallback.is_bool()) return "; write true or false";
  if (fallback.is_array()) return R"(; write it like ["a", "b"])";
  return fallback.is_object() ? R"(; write it like {"a": 1})" : "";
}

// The given value in the type of the default, or what is wrong with it.
Result<Json> convert_param(std::string_view name, const Json& fallback, const Json& given) {
  const auto refuse = [&](std::string_view predicate) {
    return Error{errors::kUsage, fmt::format("param {} {}", in_quotes(name), predicate)};
  };
  if (given.is_string() && find_invalid_utf8(given.get_string()) != std::string_view::npos) {
    return refuse("is not valid UTF-8");
  }
  if (fallback.is_null() || json_kind(fallback) == json_kind(given)) return given;
  if (given.is_string()) {
    if (std::optional<Json> value = param_text_as(given.get_string(), fallback)) return *std::move(value);
  }
  return refuse(fmt::format("must be {}, like its default, but is {}{}", json_kind(fallback),
                            printable(abbreviate(to_json(given), 60)), param_type_advice(fallback, given)));
}

std::string explain_unknown_param(const Dag& dag, std::string_view name, ProblemList& suggestions) {
  std::string advice = suggestions.suggest(name, dag.params);
  if (advice.empty()) {
    std::vector<std::string_view> known;
    for (const auto& param : dag.params) known.push_back(param.key());
    advice = known.empty()
                 ? "; it takes none"
                 : abbreviate(fmt::format("; it takes {}", fmt::join(known, ", ")), Limits::kNameBytes);
  }
  return fmt::format("DAG {} has no param {}{}", in_quotes(dag.id), printable(in_quotes(name)), advice);
}

}  // namespace

Result<JsonObject> resolve_params(const Dag& dag, const JsonObject& given) {
  JsonObject params = dag.params;
  std::vector<std::string> faults;
  ProblemList suggestions;
  for (const auto& [name, value] : given) {
    if (faults.size() == ProblemList::kShown) break;
    Json* param = params.if_contains(name);
    if (param == nullptr) {
      faults.push_back(explain_unknown_param(dag, name, suggestions));
    } else if (Result<Json> converted = convert_param(name, *param, value)) {
      *param = *std::move(converted);
    } else {
      faults.push_back(converted.error().message);
    }
  }
  for (const auto& param : params) {
    const Json* offered = given.if_contains(param.key());
    if (!param.value().is_null() || (offered != nullptr && !offered->is_null())) continue;
    if (faults.size() == ProblemList::kShown) break;
    faults.push_back(fmt::format("param \"{0}\" is required; give it with --param {0}=VALUE",
                                 std::string_view(param.key())));
  }
  if (faults.empty()) return params;
  return Error{errors::kUsage, fmt::format("{}", fmt::join(faults, "\n"))};
}

Result<JsonObject> parse_params_file(std::string_view bytes, const std::string& shown_path) {
  PERDURE_ASSIGN(Json params, read_param_document(bytes, shown_path, DocKind::kMap));
  return std::move(params.get_object());
}

}  // namespace perdure
