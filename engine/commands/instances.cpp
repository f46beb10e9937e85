#include "engine/commands/instances.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "engine/base/digest.hpp"
#include "engine/base/text.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/state/task_scope.hpp"

namespace perdure {
namespace {

// The scope of `for_each_key`, for which no instance exists yet.
class ItemScope final : public Scope {
 public:
  ItemScope(const Scope& outer, const Json& item) : outer_(outer), item_(item) {}
  const Json* root(std::string_view name) const override {
    return name == "item" ? &item_ : outer_.root(name);
  }
  const Json* task_field(std::string_view task, std::string_view field) const override {
    return outer_.task_field(task, field);
  }

 private:
  const Scope& outer_;
  const Json& item_;
};

// An instance is found again by its key, so how an item gives one never changes.
std::string key_from_content(const Json& item) {
  constexpr std::size_t kLongestPlainKey = 40;
  if (!item.is_structured()) {
    std::string text = item.is_string() ? std::string(item.get_string()) : canonical_json(item);
    if (text.size() <= kLongestPlainKey && shell_word(text) == text) return text;
  }
  const Digest digest = sha256({canonical_json(item)});
  return to_hex(std::span(digest).first(8));
}

Result<std::string> key_from_template(const Template& key, const Scope& scope, const Json& item,
                                      std::size_t index) {
  auto text = key.render(ItemScope(scope, item));
  if (!text) return in_key(fmt::format("for_each_key of item {}", index + 1), text.error());
  const bool is_one_line = printable(*text) == *text && text->find_first_of("\n\t") == std::string::npos;
  if (!text->empty() && *text != "null" && text->size() <= Limits::kNameBytes && is_one_line) return text;
  return Error{
      errors::kExpression,
      fmt::format("for_each_key of item {} is {}; a key must be one line of 1 to {} bytes, and not null",
                  index + 1, to_json(Json(abbreviate(*text, 60))), Limits::kNameBytes)};
}

Result<JsonArray> render_list(const ForEachDef& for_each, const Scope& scope) {
  auto list = for_each.items.render(scope);
  if (!list) return in_key("for_each", list.error());
  if (!list->is_array()) {
    return Error{
        errors::kExpression,
        fmt::format("for_each must be a list, and is {}{}", json_kind(*list),
                    list->is_string() ? "; if a task printed it, give that task `output: json`" : "")};
  }
  if (list->get_array().size() <= Limits::kItems) return std::move(list->get_array());
  return Error{errors::kLimitExceeded,
               fmt::format("for_each has {} items, and the most is {}; split the list",
                           list->get_array().size(), Limits::kItems)};
}

Result<std::vector<ListedItem>> list_items(const ForEachDef& for_each, const Scope& scope) {
  PERDURE_ASSIGN(JsonArray list, render_list(for_each, scope));
  std::vector<ListedItem> items;
  items.reserve(list.size());
  std::unordered_map<std::string, std::size_t> uses;
  for (Json& item : list) {
    PERDURE_ASSIGN(std::string key, for_each.key ? key_from_template(*for_each.key, scope, item, items.size())
                                                 : key_from_content(item));
    const std::size_t use = ++uses[key];
    if (use > 1 && for_each.key) {
      const auto first = std::ranges::find(items, key, &ListedItem::key) - items.begin();
      return Error{errors::kExpression,
                   fmt::format("for_each_key gives \"{}\" for items {} and {}; each needs its own key", key,
                               first + 1, items.size() + 1)};
    }
    if (use > 1) key += fmt::format("#{}", use);
    items.push_back({std::move(key), std::move(item)});
  }
  return items;
}

Failure instances_failure(const Task& group, const std::vector<std::string_view>& failed) {
  constexpr std::size_t kNamed = 5;
  const std::span<const std::string_view> named(failed.data(), std::min(kNamed, failed.size()));
  return {FailureClass::kPermanent, errors::kInstancesFailed,
          fmt::format("{} of {} failed: {}{}", failed.size(), count_of(group.listed.size(), "instance"),
                      fmt::join(named, ", "), failed.size() > kNamed ? ", ..." : "")};
}

}  // namespace

void expand(Decision& decision, Task& group) {
  if (group.inputs_at) {
    decision.record(group, TaskExpanded{});
    return;
  }
  auto items = list_items(*group.def->for_each, TaskScope(decision.run, group, kLatest));
  if (!items) {
    record_failure(decision, group, permanent(items.error()));
  } else if (items->empty()) {
    decision.record(group, TaskEnded{.state = TaskState::kSkipped, .reason = "its list is empty"});
  } else {
    decision.record(group, TaskExpanded{*std::move(items)});
  }
}

void conclude_group(Decision& decision, Task& group) {
  std::vector<std::string_view> failed;
  bool cancelled = false;
  for (const Task* instance : group.instances) {
    cancelled |= instance->state() == TaskState::kCancelled;
    if (instance->state() == TaskState::kFailed) failed.emplace_back(instance->id);
  }
  const auto was_skipped = [](const Task* instance) { return instance->state() == TaskState::kSkipped; };
  TaskEnded ended{.state = TaskState::kSuccess};
  if (cancelled) {
    ended = {.state = TaskState::kCancelled, .reason = "some of its instances were cancelled"};
  } else if (!failed.empty()) {
    ended = {.state = TaskState::kFailed, .failure = instances_failure(group, failed)};
  } else if (std::ranges::all_of(group.listed, was_skipped)) {
    ended = {.state = TaskState::kSkipped, .reason = "all its instances were skipped"};
  }
  decision.record(group, std::move(ended));
}

}  // namespace perdure
