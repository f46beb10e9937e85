#pragma once

#include <string>
#include <utility>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// The store's cells under one prefix, as JSON, kept in memory. A change takes effect at once and is committed
// with whatever else the current job of the loop decides. In a shared store the last change wins.
class CellTable {
 public:
  CellTable(Runtime& runtime, std::string prefix) : runtime_(runtime), prefix_(std::move(prefix)) {}

  // Must succeed before anything else is used. Does nothing a second time.
  Result<void> load();

  // Null if there is no such cell.
  Json get(std::string_view name) const;
  std::vector<std::string> names() const;
  // Null removes the cell. An unchanged value writes nothing.
  void set(const std::string& name, const Json& value);

  // In a shared store: takes in what other processes change, and calls the function with each such name.
  void follow(std::function<void(const std::string& name)> on_change = {});
  // For a table that follows: does not wait to be told. With a name, only of that one.
  void catch_up(const std::optional<std::string>& name = std::nullopt);

 private:
  Runtime& runtime_;
  std::string prefix_;
  bool loaded_ = false;
  ByName<std::string> texts_;
  ByName<unsigned> unwritten_;
  bool follows_ = false;
  std::function<void(const std::string&)> on_change_;
};

}  // namespace perdure
