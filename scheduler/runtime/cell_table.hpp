#pragma once

#include <string>
#include <utility>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// The store's cells under one prefix, as JSON, kept in memory. A change takes effect at once and is committed
// with whatever else the current job of the loop decides.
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

 private:
  Runtime& runtime_;
  std::string prefix_;
  bool loaded_ = false;
  ByName<std::string> texts_;
};

}  // namespace perdure
