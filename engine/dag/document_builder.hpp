#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/dag/document.hpp"

namespace perdure {

// Builds a document from a reader's events, and holds the rules that YAML and JSON share: duplicate keys,
// nesting and size. An alias is counted but not copied, so one that would explode costs nothing to refuse.
// A call that returns false has reported why, and reading must stop.
class DocumentBuilder {
 public:
  DocumentBuilder(Document& document, ProblemList& problems) : document_(document), problems_(problems) {}

  bool scalar(DocNode node, const std::string& anchor = {});
  bool merge_key(DocNode node);
  bool alias(const std::string& anchor, std::size_t offset);
  bool open(DocKind kind, std::size_t offset, std::string anchor = {});
  bool close();

  bool expects_key() const;
  // Null until the outermost value is complete.
  const DocNode* root() const { return root_; }

 private:
  using Size = DocumentSize;
  struct Open {
    DocNode* node;
    std::string anchor;
    Size before;
    const DocNode* merge_key = nullptr;
  };
  struct Anchored {
    const DocNode* node;
    Size size;
  };

  bool grow(Size size, std::size_t offset);
  bool attach(const DocNode& node, std::size_t offset);
  bool too_deep(std::size_t offset);
  void settle_keys(const Open& map);
  std::vector<const DocNode*> maps_to_merge(const DocNode& value);

  Document& document_;
  ProblemList& problems_;
  std::vector<Open> open_;
  std::map<std::string, Anchored> anchors_;
  Size& size_ = document_.size;
  bool follows_others_ = size_.values > 0;
  const DocNode* root_ = nullptr;
};

}  // namespace perdure
