#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/dag/field.hpp"

namespace perdure {

// A file's top-level keys that start so are a place for anchors.
inline constexpr std::string_view kIgnoredKeyPrefix = "x-";

// The entries of a section such as `tasks`, with their names checked.
std::vector<DocField> named_entries(const std::optional<DocField>& section, std::string_view kind,
                                    std::string (*check_name)(std::string_view));

// A map with a fixed set of keys. The keys that its reader asks for are the known ones.
class DocSection {
 public:
  explicit DocSection(const DocField& map);

  std::optional<DocField> take(std::string_view key);
  std::optional<DocField> take_unless_null(std::string_view key);
  // As take(), but it is an error to leave the key out.
  std::optional<DocField> require(std::string_view key);
  // The one key that is present, of several that exclude each other.
  std::optional<DocField> require_one_of(std::span<const std::string_view> keys);
  // Takes the key where it applies. Elsewhere it is an error: it "applies only to " + `where`.
  std::optional<DocField> take_if(bool applies, std::string_view key, std::string_view where);
  void ignore_keys_starting(std::string_view prefix);
  std::string description();

  // Reports unknown and missing keys. Call it last.
  void finish();

 private:
  DocField map_;
  std::vector<DocField> untaken_;
  std::vector<std::string_view> known_;
  std::vector<std::string> missing_;
};

}  // namespace perdure
