#pragma once

// A YAML or JSON file as a tree that remembers where each value stands and how it was spelt.

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/json.hpp"
#include "engine/dag/problem_list.hpp"

namespace perdure {

enum class DocKind : std::uint8_t {
  kNull,
  kBoolean,
  kNumber,
  kUnheldNumber,  // .inf, .nan, or too large: usable as text, but not as a value.
  kString,
  kList,
  kMap,
};

struct DocNode {
  DocKind kind = DocKind::kNull;
  std::uint8_t nesting = 0;
  std::uint32_t offset = 0;  // Bytes into the document's text.
  std::uint32_t end = 0;     // Of a scalar.
  std::string text;          // A scalar's value, or its spelling if it is not a string.
  // A list's items, or a map's keys and values in turn, with merges done. Aliases share nodes.
  std::vector<const DocNode*> children;

  bool is_scalar() const { return kind != DocKind::kList && kind != DocKind::kMap; }
  // The value under the key, or null if this is not a map that has it.
  const DocNode* member(std::string_view key) const;
  DocPlace place_within(std::size_t bytes) const { return {offset, end, text, bytes}; }
};

// With every alias counted as what it stands for.
struct DocumentSize {
  std::size_t values = 0;
  std::size_t bytes = 0;
};

struct Document {
  std::string text;
  std::deque<DocNode> nodes;
  const DocNode* root = nullptr;  // Null if the file could not be read; the problems say why.
  DocumentSize size;              // Its own, and that of the documents that it was read after.
  std::size_t most_values = Limits::kDocumentValues;

  bool is_too_large() const { return size.values > most_values || size.bytes > Limits::kPayloadBytes; }
};

// Reads a file's bytes: as JSON if the path ends in .json or they are a JSON object, otherwise as YAML.
Document read_document(std::string_view bytes, std::string_view path, ProblemList& problems);
// The same for a file that shares its problems and limits with earlier ones. Its offsets start at `base`.
Document read_document_after(DocumentSize earlier, std::size_t base, std::string_view bytes,
                             std::string_view path, ProblemList& problems);

// Each fills the nodes and the root from the document's text.
void read_yaml_document(Document& document, ProblemList& problems);
void read_json_document(Document& document, ProblemList& problems);

// The node's value, with aliases expanded. A number that cannot be held becomes text.
Json expand_node(const DocNode& node);
// Reports each number under the node that cannot be held.
void check_numbers(const DocNode& node, ProblemList& problems);

}  // namespace perdure
