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
  if (change.value == change.expected) return;
  if (runtime_.peers() == nullptr) {
    runtime_.write(std::move(change));
    return;
  }
  ++unwritten_[name];
  runtime_.write(EditCell{change.name, [text = change.value](const auto& /*before*/) { return text; }},
                 [this, name] {
                   if (--unwritten_[name] == 0) unwritten_.erase(name);
                 });
  if (follows_) runtime_.peers()->tell(kNoMember, "cell:" + prefix_, name);
}

void CellTable::follow(std::function<void(const std::string&)> on_change) {
  if (runtime_.peers() == nullptr) return;
  follows_ = true;
  on_change_ = std::move(on_change);
  runtime_.peers()->on({"cell:" + prefix_}, [this](const std::string& name) {
    runtime_.when_durable([this, name] { catch_up(name); });
  });
  runtime_.peers()->on({topics::kGap},
                       [this](const std::string&) { runtime_.when_durable([this] { catch_up(); }); });
}

// A change of its own that is still on its way comes later than what the store has.
void CellTable::catch_up(const std::optional<std::string>& name) {
  if (!follows_ || !loaded_) return;
  const auto stored = runtime_.store().cells_from(prefix_, name.value_or(""), name ? 1 : SIZE_MAX);
  if (!stored) {
    runtime_.fail(stored.error());
    return;
  }
  std::vector<std::string> candidates = name ? std::vector{*name} : names();
  for (const auto& cell : *stored) {
    if (!name) candidates.push_back(cell.first.substr(prefix_.size()));
  }
  for (const std::string& each : candidates) {
    const auto theirs = stored->find(prefix_ + each);
    const auto ours = texts_.find(each);
    const bool is_absent = theirs == stored->end();
    if (unwritten_.contains(each) ||
        (ours == texts_.end() ? is_absent : !is_absent && ours->second == theirs->second))
      continue;
    texts_.erase(each);
    if (!is_absent) texts_[each] = theirs->second;
    if (on_change_) on_change_(each);
  }
}

}  // namespace perdure
