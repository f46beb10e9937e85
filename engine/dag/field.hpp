#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/time.hpp"
#include "engine/dag/document.hpp"

namespace perdure {

// One value of a document, on its way to becoming part of a Dag. Each reading reports what is wrong and then
// returns nothing, so that compiling goes on and finds every problem. Cheap to copy; it owns nothing.
class DocField {
 public:
  // `stored` is expand_node(root): the form of the document that a run keeps.
  DocField(const DocNode& root, Json& stored, ProblemList& problems)
      : node_(&root), stored_(&stored), problems_(&problems) {}

  const DocNode& node() const { return *node_; }
  bool is(DocKind kind) const { return node_->kind == kind; }
  // The key that it stands under; for an item, its list's.
  std::string_view name() const { return key_ == nullptr ? std::string_view() : key_->text; }
  std::size_t key_offset() const { return key_ == nullptr || is_item_ ? node_->offset : key_->offset; }
  ProblemList& problems() const { return *problems_; }

  // The same field, named in messages as a `kind` such as "task", with everything under it.
  DocField as_owner(std::string_view kind) const;
  // `task "settle"`, or "" outside any owner.
  std::string owner() const;

  // These complete a sentence about the field: `task "settle": "retries" ` + predicate.
  void error(std::string_view predicate) const;
  void error_at_key(std::string_view predicate) const;
  void error_within(std::size_t offset, std::string_view predicate) const;
  void warning(std::string_view predicate) const;
  void wrong_kind(std::string_view wanted) const;

  // Any scalar as it was spelt. It becomes a string in the stored document, which so keeps the spelling.
  std::optional<std::string_view> text() const;
  std::optional<bool> boolean() const;
  std::optional<int> integer(int least, int most) const;
  std::optional<unsigned> whole_number(unsigned least, unsigned most) const;
  std::optional<double> number(double least, double most) const;
  std::optional<Duration> duration() const;
  std::optional<Duration> timeout() const;  // A duration above zero.
  // The user's own data, of any kind.
  const Json& value() const;

  // The index of the text among the choices.
  std::optional<std::size_t> one_of(std::span<const std::string_view> choices) const;
  template <class Enum>
  std::optional<Enum> choice() const {
    const std::optional<std::size_t> index = one_of(names_of(Enum{}));
    return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
  }

  // Null counts as empty in all three.
  std::vector<DocField> items() const;
  std::vector<DocField> one_or_more() const;  // A list's items, or a scalar as the only item.
  std::vector<DocField> members() const;

 private:
  std::string sentence(std::string_view predicate) const;

  const DocNode* node_;
  Json* stored_;
  ProblemList* problems_;
  const DocNode* key_ = nullptr;
  const DocNode* owner_key_ = nullptr;
  std::string_view owner_kind_;
  bool is_item_ = false;
  bool is_owner_ = false;
};

}  // namespace perdure
