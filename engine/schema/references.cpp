#include "engine/schema/references.hpp"

#include <charconv>
#include <unordered_map>

namespace perdure {
namespace {

SchemaNode::Nodes applied_in_place(const SchemaNode& node) {
  SchemaNode::Nodes next{node.reference, node.negated, node.condition, node.then, node.otherwise};
  for (const auto* list : {&node.all_of, &node.any_of, &node.one_of})
    next.insert(next.end(), list->begin(), list->end());
  for (const auto& dependent : node.dependent_schemas) next.push_back(dependent.second);
  std::erase(next, nullptr);
  return next;
}

}  // namespace

bool find_schema_path(const Json& from, const Json* target, std::vector<std::string>& path) {
  const auto leads_there = [&](const Json& child, std::string_view step) {
    if (!find_schema_path(child, target, path)) return false;
    path.emplace(path.begin(), step);
    return true;
  };
  if (const JsonArray* list = from.if_array()) {
    for (std::size_t i = 0; i < list->size(); ++i) {
      if (leads_there((*list)[i], std::to_string(i))) return true;
    }
  } else if (const JsonObject* map = from.if_object()) {
    for (const auto& member : *map) {
      if (leads_there(member.value(), member.key())) return true;
    }
  }
  return &from == target;
}

std::string percent_decoded_pointer(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view hex = text.substr(at + 1, 2);
    unsigned char byte = 0;
    const bool escaped = text[at] == '%' && hex.size() == 2 &&
                         std::from_chars(hex.begin(), hex.end(), byte, 16).ptr == hex.end();
    decoded += escaped ? static_cast<char>(byte) : text[at];
    if (escaped) at += 2;
  }
  return decoded;
}

// The stack is explicit because a chain of references can be as long as the file.
const SchemaNode* find_schema_cycle(const std::deque<SchemaNode>& nodes) {
  std::unordered_map<const SchemaNode*, bool> finished;
  std::vector<std::pair<const SchemaNode*, SchemaNode::Nodes>> stack;
  for (const SchemaNode& start : nodes) {
    if (finished.emplace(&start, false).second) stack.emplace_back(&start, applied_in_place(start));
    while (!stack.empty()) {
      auto& [node, pending] = stack.back();
      if (pending.empty()) {
        finished[node] = true;
        stack.pop_back();
        continue;
      }
      const SchemaNode* next = pending.back();
      pending.pop_back();
      const auto [state, fresh] = finished.emplace(next, false);
      if (!fresh && !state->second) return next;
      if (fresh) stack.emplace_back(next, applied_in_place(*next));
    }
  }
  return nullptr;
}

}  // namespace perdure
