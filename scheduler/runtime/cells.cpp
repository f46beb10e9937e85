#include "scheduler/runtime/cells.hpp"

#include <fmt/core.h>

namespace perdure {
namespace {

Result<Json> parse_cell(std::string_view name, std::string_view text) {
  auto value = parse_json(text, Limits::kStoredNesting);
  if (value) return *std::move(value);
  return Error{errors::kStore,
               fmt::format("the stored value {} cannot be read: {}", name, value.error().message)};
}

}  // namespace

Result<std::optional<std::string>> Cells::text_of(const std::string& name) const {
  const auto changed = changes_.find(name);
  return changed != changes_.end() ? changed->second.text : store_.cell(name);
}

Result<Json> Cells::get(const std::string& name) const {
  PERDURE_ASSIGN(const auto text, text_of(name));
  PERDURE_ASSIGN(Json value, text ? parse_cell(name, *text) : Json());
  if (const auto waiting = edits_.find(name); waiting != edits_.end()) {
    for (const Edit& change : waiting->second) value = change(value);
  }
  return value;
}

Result<void> Cells::edit(const std::string& name, const Edit& change) {
  if (store_.membership() == nullptr) {
    PERDURE_ASSIGN(const Json value, get(name));
    return set(name, change(value));
  }
  const auto edit_text = [name, change](const std::optional<std::string>& text) {
    const Result<Json> before = text ? parse_cell(name, *text) : Json();
    if (!before) return text;
    const Json after = change(*before);
    return after.is_null() ? std::nullopt : std::optional(to_json(after));
  };
  edits_[name].push_back(change);
  commit_(EditCell{name, edit_text}, [this, name] {
    edits_[name].pop_front();
    if (edits_[name].empty()) edits_.erase(name);
  });
  return {};
}

Result<ByName<Json>> Cells::with_prefix(std::string_view prefix, std::size_t limit) const {
  PERDURE_ASSIGN(auto texts, store_.cells_from(prefix, "", limit));
  for (auto at = changes_.lower_bound(prefix); at != changes_.end() && at->first.starts_with(prefix); ++at) {
    texts.erase(at->first);
    if (at->second.text) texts.emplace(at->first, *at->second.text);
  }
  ByName<Json> values;
  for (const auto& [name, text] : texts) {
    if (values.size() == limit) break;
    PERDURE_ASSIGN(values[name.substr(prefix.size())], parse_cell(name, text));
  }
  return values;
}

Result<void> Cells::set(const std::string& name, const Json& value) {
  SetCell write{name};
  PERDURE_ASSIGN(write.expected, text_of(name));
  if (!value.is_null()) write.value = to_json(value);
  if (write.value == write.expected) return {};
  Change& change = changes_[name];
  change.text = write.value;
  ++change.unfinished;
  commit_(std::move(write), [this, name] {
    if (--changes_.at(name).unfinished == 0) changes_.erase(name);
  });
  return {};
}

}  // namespace perdure
