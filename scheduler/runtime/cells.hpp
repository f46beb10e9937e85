#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "engine/dag/definition.hpp"
#include "journal/store.hpp"

namespace perdure {

// The store's cells as JSON, with the changes that are not on disk yet. Only those are kept in memory. A
// change takes effect at once, and is committed with whatever else the current job of the loop decides.
class Cells {
 public:
  // Commits the write, and runs the function once it is on disk.
  using Commit = std::function<void(Write, std::function<void()>)>;
  Cells(const Store& store, Commit commit) : store_(store), commit_(std::move(commit)) {}

  // Null if there is no such cell.
  Result<Json> get(const std::string& name) const;
  // By their names less the prefix. No more than `limit` are read, and returned.
  Result<ByName<Json>> with_prefix(std::string_view prefix, std::size_t limit = SIZE_MAX) const;
  // Null removes the cell. An unchanged value writes nothing.
  Result<void> set(const std::string& name, const Json& value);
  // In place of set() for a cell that other processes may be changing at the same time. The function owns all
  // that it uses, and may be called again, on another thread, with what they made of it.
  using Edit = std::function<Json(const Json&)>;
  Result<void> edit(const std::string& name, const Edit& change);

 private:
  struct Change {
    std::optional<std::string> text;
    std::uint32_t unfinished = 0;
  };

  Result<std::optional<std::string>> text_of(const std::string& name) const;

  const Store& store_;
  Commit commit_;
  ByName<Change> changes_;
  ByName<std::deque<Edit>> edits_;  // get() sees them, and for a moment may see one twice.
};

}  // namespace perdure
