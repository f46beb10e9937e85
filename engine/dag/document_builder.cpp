#include "engine/dag/document_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace perdure {

bool DocumentBuilder::scalar(DocNode node, const std::string& anchor) {
  const Size size{1, node.text.size()};
  if (!grow(size, node.offset)) return false;
  const DocNode& added = document_.nodes.emplace_back(std::move(node));
  if (!anchor.empty()) anchors_[anchor] = {&added, size};
  return attach(added, added.offset);
}

bool DocumentBuilder::merge_key(DocNode node) {
  if (!scalar(std::move(node))) return false;
  if (open_.back().merge_key == nullptr) open_.back().merge_key = &document_.nodes.back();
  return true;
}

bool DocumentBuilder::alias(const std::string& anchor, std::size_t offset) {
  const auto found = anchors_.find(anchor);
  if (found != anchors_.end()) return grow(found->second.size, offset) && attach(*found->second.node, offset);
  const std::string shown = abbreviate(anchor, Limits::kNameBytes);
  if (std::ranges::find(open_, anchor, &Open::anchor) != open_.end()) {
    problems_.error(offset, fmt::format("the alias *{} is inside the value that it stands for", shown));
  } else {
    const std::string nearest = problems_.suggest(anchor, anchors_);
    problems_.error(offset, fmt::format("the alias *{0} has no anchor &{0} before it{1}", shown,
                                        nearest.empty() ? "; quote it if it is text" : nearest));
  }
  return false;
}

bool DocumentBuilder::open(DocKind kind, std::size_t offset, std::string anchor) {
  if (open_.size() == Limits::kNesting) return too_deep(offset);
  DocNode& node = document_.nodes.emplace_back(DocNode{kind, 1, static_cast<std::uint32_t>(offset)});
  anchors_.erase(anchor);
  open_.push_back({&node, std::move(anchor), size_});
  return grow({1, 0}, offset);
}

bool DocumentBuilder::close() {
  const Open closed = std::move(open_.back());
  open_.pop_back();
  DocNode& node = *closed.node;
  if (node.kind == DocKind::kMap) settle_keys(closed);
  for (const DocNode* child : node.children) {
    node.nesting = std::max(node.nesting, static_cast<std::uint8_t>(child->nesting + 1));
  }
  if (node.nesting > Limits::kNesting) return too_deep(node.offset);
  if (!closed.anchor.empty()) {
    anchors_[closed.anchor] = {&node,
                               {size_.values - closed.before.values, size_.bytes - closed.before.bytes}};
  }
  return attach(node, node.offset);
}

bool DocumentBuilder::expects_key() const {
  return !open_.empty() && open_.back().node->kind == DocKind::kMap &&
         open_.back().node->children.size() % 2 == 0;
}

bool DocumentBuilder::grow(Size size, std::size_t offset) {
  size_.values += size.values;
  size_.bytes += size.bytes;
  if (!document_.is_too_large()) return true;
  const std::string limit = size_.values > document_.most_values
                                ? fmt::format("{} keys and values", document_.most_values)
                                : fmt::format("{} MiB of text", Limits::kPayloadBytes / Limits::kMiB);
  problems_.error(
      offset, fmt::format("the {} holds more than {}{}", follows_others_ ? "DAG with its includes" : "file",
                          limit, anchors_.empty() ? "" : " once its aliases are expanded"));
  return false;
}

bool DocumentBuilder::attach(const DocNode& node, std::size_t offset) {
  if (expects_key() && !node.is_scalar()) {
    problems_.error(offset, "a key must be text, not a list or a map");
    return false;
  }
  if (open_.empty()) {
    root_ = &node;
  } else {
    open_.back().node->children.push_back(&node);
  }
  return true;
}

bool DocumentBuilder::too_deep(std::size_t offset) {
  problems_.error(offset, fmt::format("nesting deeper than {} levels", Limits::kNesting));
  return false;
}

// A map's own keys win over merged ones wherever they stand, and earlier merged maps over later ones.
void DocumentBuilder::settle_keys(const Open& map) {
  const std::vector<const DocNode*> written = std::exchange(map.node->children, {});
  std::vector<const DocNode*>& kept = map.node->children;
  kept.reserve(written.size());
  std::unordered_set<std::string_view> seen;
  std::vector<const DocNode*> sources;
  std::ptrdiff_t merge_at = 0;
  for (std::size_t i = 0; i < written.size(); i += 2) {
    const DocNode* key = written[i];
    if (!seen.insert(key->text).second) {
      const char* advice =
          key->text == "<<" ? "merge several maps with <<: [*a, *b]" : "remove or rename one";
      problems_.error(key->offset, fmt::format("duplicate key {}; {}", in_quotes(key->text), advice));
    } else if (key == map.merge_key) {
      sources = maps_to_merge(*written[i + 1]);
      merge_at = std::ssize(kept);
    } else {
      kept.insert(kept.end(), {key, written[i + 1]});
    }
  }
  std::vector<const DocNode*> merged;
  for (const DocNode* source : sources) {
    for (std::size_t i = 0; i < source->children.size(); i += 2) {
      if (!seen.insert(source->children[i]->text).second) continue;
      merged.insert(merged.end(), {source->children[i], source->children[i + 1]});
    }
  }
  kept.insert(kept.begin() + merge_at, merged.begin(), merged.end());
}

std::vector<const DocNode*> DocumentBuilder::maps_to_merge(const DocNode& value) {
  std::vector<const DocNode*> maps = value.kind == DocKind::kList ? value.children : std::vector{&value};
  if (std::erase_if(maps, [](const DocNode* map) { return map->kind != DocKind::kMap; }) > 0) {
    problems_.error(value.offset, "<< merges a map or a list of maps, as in <<: *name");
  }
  return maps;
}

}  // namespace perdure
