// libyaml is no JSON parser: it refuses tabs, surrogate pairs and long keys. So parse_json() judges the text,
// and a second pass over what is then known to be valid finds the positions.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/dag/document_builder.hpp"
#include "engine/dag/scalar.hpp"
#include "engine/dag/typing_slips.hpp"

namespace perdure {
namespace {

std::string explain_json_error(std::string_view text, const JsonError& error) {
  const std::string_view ahead = text.substr(std::min(error.offset, text.size()));
  if (auto slip = slip_at_start(ahead)) return std::move(slip->message);
  if (ahead.starts_with('/') || ahead.starts_with('#')) return "JSON has no comments; YAML files do";
  if (ahead.starts_with("NaN") || ahead.starts_with("Infinity")) return "JSON has no NaN or Infinity";
  if (ahead.starts_with('\'')) return "JSON needs double quotes";
  if ((ahead.starts_with('}') || ahead.starts_with(']')) &&
      trim(text.substr(0, error.offset)).ends_with(',')) {
    return "JSON allows no comma before a closing bracket";
  }
  return fmt::format("invalid JSON: {}", error.message.substr(0, error.message.rfind(" at line ")));
}

DocNode json_scalar_at(std::string_view text, std::size_t start) {
  DocNode node{DocKind::kString, 0, static_cast<std::uint32_t>(start)};
  std::size_t end = start + 1;
  if (text[start] == '"') {
    while (text[end] != '"') end += text[end] == '\\' ? 2U : 1U;
    const std::string_view token = text.substr(start, ++end - start);
    node.text = token.find('\\') == std::string_view::npos ? std::string(token.substr(1, token.size() - 2))
                                                           : json_to_text(*parse_json(token));
  } else {
    end = std::min(text.find_first_of(",]} \t\r\n", start), text.size());
    const std::string_view token = text.substr(start, end - start);
    node.kind = kind_of_spelling(token);
    if (node.kind != DocKind::kNull) node.text = token;
  }
  node.end = static_cast<std::uint32_t>(end);
  return node;
}

}  // namespace

void read_json_document(Document& document, ProblemList& problems) {
  const std::string_view text = document.text;
  if (const auto parsed = parse_json(text); !parsed) {
    problems.error(std::min(parsed.error().offset, text.size()), explain_json_error(text, parsed.error()));
    return;
  }
  constexpr std::string_view kBetweenValues = ",: \t\r\n";
  DocumentBuilder builder(document, problems);
  for (std::size_t at = text.find_first_not_of(kBetweenValues); at != std::string_view::npos;
       at = text.find_first_not_of(kBetweenValues, at + 1)) {
    if (text[at] == '{' || text[at] == '[') {
      if (!builder.open(text[at] == '{' ? DocKind::kMap : DocKind::kList, at)) return;
    } else if (text[at] == '}' || text[at] == ']') {
      if (!builder.close()) return;
    } else {
      DocNode node = json_scalar_at(text, at);
      at = node.end - 1;
      if (!builder.scalar(std::move(node))) return;
    }
  }
  document.root = builder.root();
}

}  // namespace perdure
