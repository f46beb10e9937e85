#include "engine/dag/document.hpp"

#include <fmt/core.h>

#include <utility>

#include "engine/dag/encoding.hpp"
#include "engine/dag/scalar.hpp"

namespace perdure {
namespace {

void fill_document(Document& document, std::string_view bytes, std::string_view path, ProblemList& problems) {
  if (bytes.size() > Limits::kFileBytes) {
    problems.error(0, fmt::format("the file is larger than {} MiB, the most that Perdure reads",
                                  Limits::kFileBytes / Limits::kMiB));
    return;
  }
  DecodedText decoded = decode_file(bytes);
  document.text = std::move(decoded.text);
  const std::string_view content = trim(document.text);
  if (!decoded.fault.empty()) {
    problems.error(document.text.size(), std::move(decoded.fault));
  } else if (content.empty()) {
    problems.error(0, "the file is empty");
  } else if (content.starts_with("```")) {
    problems.error(document.text.find('`'), "this is a Markdown code fence; remove it and the closing one");
  } else if (lowercase(path).ends_with(".json") || (content.starts_with('{') && parse_json(content))) {
    read_json_document(document, problems);
  } else {
    read_yaml_document(document, problems);
  }
}

}  // namespace

const DocNode* DocNode::member(std::string_view key) const {
  for (std::size_t i = 0; kind == DocKind::kMap && i < children.size(); i += 2) {
    if (children[i]->text == key) return children[i + 1];
  }
  return nullptr;
}

Document read_document(std::string_view bytes, std::string_view path, ProblemList& problems) {
  Document document;
  fill_document(document, bytes, path, problems);
  return document;
}

Document read_document_after(DocumentSize earlier, std::size_t base, std::string_view bytes,
                             std::string_view path, ProblemList& problems) {
  Document document{.size = earlier};
  problems.shift_places(base);
  fill_document(document, bytes, path, problems);
  problems.shift_places(0);
  for (DocNode& node : document.nodes) {
    node.offset += static_cast<std::uint32_t>(base);
    node.end += static_cast<std::uint32_t>(base);
  }
  return document;
}

Json expand_node(const DocNode& node) {
  if (node.kind == DocKind::kList) {
    JsonArray list;
    list.reserve(node.children.size());
    for (const DocNode* item : node.children) list.push_back(expand_node(*item));
    return list;
  }
  if (node.kind == DocKind::kMap) {
    JsonObject map(node.children.size() / 2);
    for (std::size_t i = 0; i < node.children.size(); i += 2) {
      map.emplace(node.children[i]->text, expand_node(*node.children[i + 1]));
    }
    return map;
  }
  if (node.kind == DocKind::kNull) return nullptr;
  if (node.kind == DocKind::kBoolean) return spelt_boolean(node.text) == true;
  if (node.kind == DocKind::kNumber) return spelt_number(node.text).value_or(Json());
  return boost::json::string(node.text);
}

void check_numbers(const DocNode& node, ProblemList& problems) {
  if (node.kind == DocKind::kUnheldNumber) {
    problems.error(node.offset,
                   fmt::format("the number {} cannot be held exactly in 64 bits; quote it to make it text",
                               abbreviate(node.text, 40)));
  }
  const std::size_t step = node.kind == DocKind::kMap ? 2 : 1;
  for (std::size_t i = step - 1; i < node.children.size(); i += step) {
    check_numbers(*node.children[i], problems);
  }
}

}  // namespace perdure
