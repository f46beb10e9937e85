#pragma once

#include <string>
#include <utility>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// The metadata under one prefix, kept in memory for the loop, which cannot read the store. A change takes
// effect at once and is committed with whatever else the present job decides. In a shared store the last
// change wins.
class MetadataTable {
 public:
  MetadataTable(Runtime& runtime, std::string prefix) : runtime_(runtime), prefix_(std::move(prefix)) {}

  // Reads the store, so it comes before the loop runs, and before anything else is used. It does nothing a
  // second time.
  Result<void> load();

  // Null if there is none of that name.
  Json get(std::string_view name) const;
  std::vector<std::string> names() const;
  // Null removes it. An unchanged value writes nothing.
  void set(const std::string& name, const Json& value);

  // Takes in what other processes change, and calls the function with each such name.
  void follow(std::function<void(const std::string& name)> on_change = {});
  // For a table that follows: does not wait to be told. With a name, only of that one.
  void catch_up(const std::optional<std::string>& name, std::function<void()> done);

 private:
  struct Entry {
    std::optional<std::string> text;
    std::uint64_t set_at = 0;  // The count of this process's changes then.
  };

  void take_in(const std::optional<std::string>& name, const std::map<std::string, std::string>& stored,
               std::uint64_t changes_before);

  Runtime& runtime_;
  std::string prefix_;
  ByName<Entry> entries_;
  std::uint64_t changes_ = 0;
  std::size_t unwritten_ = 0;
  bool is_loaded_ = false;
  bool follows_ = false;
  std::function<void(const std::string&)> on_change_;
};

}  // namespace perdure
