#include "scheduler/runtime/cell_table.hpp"

namespace perdure {

Result<void> CellTable::load() {
  if (loaded_) return {};
  PERDURE_ASSIGN(auto stored, runtime_.store().cells(prefix_));
  for (auto& [name, text] : stored) texts_.emplace(name.substr(prefix_.size()), std::move(text));
  loaded_ = true;
  return {};
}

Json CellTable::get(std::string_view name) const {
  PERDURE_CHECK(loaded_);
  const auto found = texts_.find(name);
  if (found == texts_.end()) return nullptr;
  auto value = parse_json(found->second);
  return value ? *std::move(value) : Json();
}

std::vector<std::string> CellTable::names() const {
  std::vector<std::string> all;
  all.reserve(texts_.size());
  for (const auto& cell : texts_) all.push_back(cell.first);
  return all;
}

void CellTable::set(const std::string& name, const Json& value) {
  PERDURE_CHECK(loaded_);
  SetCell change{prefix_ + name};
  if (auto old = texts_.extract(name)) change.expected = std::move(old.mapped());
  if (!value.is_null()) change.value = texts_[name] = to_json(value);
  if (change.value != change.expected) runtime_.write(std::move(change));
}

}  // namespace perdure
