#include "scheduler/library/items.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/base/names.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

using ItemKind = v1::Item::Kind;

constexpr auto kItemKinds = names("user", "assistant", "call", "result", "approval");
constexpr std::array kItemTexts{
    std::pair("text", &v1::Item::text), std::pair("call_id", &v1::Item::call_id),
    std::pair("name", &v1::Item::name), std::pair("arguments", &v1::Item::arguments),
    std::pair("by", &v1::Item::by),     std::pair("echo", &v1::Item::echo)};
constexpr std::array kItemFlags{std::pair("is_error", &v1::Item::is_error),
                                std::pair("approved", &v1::Item::approved)};

// Gathers items into turns. Each method returns what is wrong, if anything.
class TurnGatherer {
 public:
  GivenConversation conversation;

  Result<void, std::string> add(const v1::Item& item) {
    switch (item.kind) {
      case ItemKind::kUser: return add_user(item);
      case ItemKind::kAssistant: return open_answer(item);
      case ItemKind::kCall: return add_call(item);
      case ItemKind::kResult: return add_result(item);
      case ItemKind::kApproval: break;
    }
    return {};
  }

  Result<void, std::string> finish() {
    PERDURE_TRY(close_answer());
    const std::vector<Turn>& turns = conversation.turns;
    if (turns.empty() || !turns.back().results.empty() || !turns.back().follow_up.empty()) return {};
    return std::string("the assistant has the last word, so there is nothing to answer; add Item::user(...)");
  }

 private:
  Result<void, std::string> add_user(const v1::Item& item) {
    PERDURE_TRY(close_answer());
    MessageContent& said =
        conversation.turns.empty() ? conversation.prompt : conversation.turns.back().follow_up;
    said = said.text() + (said.empty() ? "" : "\n\n") + item.text;
    return {};
  }

  Result<void, std::string> open_answer(const v1::Item& first) {
    PERDURE_TRY(close_answer());
    answer_ = std::make_shared<Answer>(Answer{first.kind == ItemKind::kAssistant ? first.text : ""});
    conversation.turns.push_back({answer_});
    if (first.echo.empty()) return {};
    auto echo = parse_json(first.echo, Limits::kStoredNesting);
    if (!echo) return std::string("its `echo` is not JSON; pass it on as the library gave it");
    answer_->provider_state = *std::move(echo);
    return {};
  }

  Result<void, std::string> add_call(const v1::Item& item) {
    if (item.call_id.empty() || item.name.empty()) return std::string("a call needs a call_id and a name");
    if (!answer_ || has_results_) PERDURE_TRY(open_answer(item));
    if (std::ranges::count(answer_->calls, item.call_id, &RequestedCall::id) > 0)
      return fmt::format("another call of the same answer has the id {}", quoted_id(item.call_id));
    answer_->calls.push_back({item.call_id, item.name, item.arguments.empty() ? "{}" : item.arguments});
    conversation.turns.back().results.emplace_back();
    return {};
  }

  Result<void, std::string> add_result(const v1::Item& item) {
    for (std::size_t i = 0; answer_ && i < answer_->calls.size(); ++i) {
      if (answer_->calls[i].id != item.call_id) continue;
      auto& result = conversation.turns.back().results[i];
      if (result) return fmt::format("the call {} already has a result", quoted_id(item.call_id));
      result = std::make_shared<const ToolResult>(ToolResult{item.text, item.is_error});
      has_results_ = true;
      return {};
    }
    return fmt::format("it is the result of {}, but the answer before it has no such call",
                       quoted_id(item.call_id));
  }

  Result<void, std::string> close_answer() {
    for (std::size_t i = 0; answer_ && i < answer_->calls.size(); ++i) {
      if (conversation.turns.back().results[i]) continue;
      return fmt::format("the call of {0} has no result; add Item::result({1}, ...) after it",
                         abbreviate(answer_->calls[i].name, Limits::kNameBytes),
                         quoted_id(answer_->calls[i].id));
    }
    answer_.reset();
    has_results_ = false;
    return {};
  }

  static std::string quoted_id(std::string_view id) {
    return to_json(Json(abbreviate(id, Limits::kNameBytes)));
  }

  std::shared_ptr<Answer> answer_;  // That of the last turn, while calls and results may follow.
  bool has_results_ = false;
};

}  // namespace

JsonArray json_of_items(std::span<const v1::Item> items) {
  JsonArray list;
  for (const v1::Item& item : items) {
    JsonObject entry{{"kind", kItemKinds.at(static_cast<std::size_t>(item.kind))}};
    for (const auto& [key, text] : kItemTexts) {
      if (!(item.*text).empty()) entry[key] = item.*text;
    }
    for (const auto& [key, flag] : kItemFlags) {
      if (item.*flag) entry[key] = true;
    }
    list.emplace_back(std::move(entry));
  }
  return list;
}

Items items_of_json(const JsonArray& list) {
  Items items;
  for (const Json& entry : list) {
    v1::Item& item = items.emplace_back();
    const auto* const kind = std::ranges::find(kItemKinds, json_text(entry, "kind"));
    if (kind != kItemKinds.end()) item.kind = static_cast<ItemKind>(kind - kItemKinds.begin());
    for (const auto& [key, text] : kItemTexts) item.*text = json_text(entry, key);
    for (const auto& [key, flag] : kItemFlags) item.*flag = json_member(entry, key) != nullptr;
  }
  return items;
}

Result<GivenConversation> conversation_of(const Items& items) {
  if (items.empty() || items.front().kind != ItemKind::kUser)
    return Error{errors::kUsage, "the input must begin with a user's message, Item::user(...)"};
  TurnGatherer gatherer;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (const auto added = gatherer.add(items[i]); !added)
      return Error{errors::kUsage, fmt::format("at items[{}] of the input: {}", i, added.error())};
  }
  if (const auto finished = gatherer.finish(); !finished)
    return Error{errors::kUsage, "at the end of the input: " + finished.error()};
  return std::move(gatherer.conversation);
}

void append_answer(Items& items, const Answer& answer) {
  const std::size_t first = items.size();
  if (!answer.text.empty() || answer.calls.empty()) items.push_back(v1::Item::assistant(answer.text));
  for (const RequestedCall& call : answer.calls)
    items.push_back(v1::Item::call(call.id, call.name, call.arguments));
  if (!answer.provider_state.is_null()) items[first].echo = to_json(answer.provider_state);
}

void append_result(Items& items, const RequestedCall& call, const ToolResult& result) {
  items.push_back(v1::Item::result(call.id, result.content.text(), result.is_error));
  items.back().name = call.name;
}

void append_turn(Items& items, const Turn& turn) {
  append_answer(items, *turn.answer);
  for (std::size_t i = 0; i < turn.results.size(); ++i)
    append_result(items, turn.answer->calls[i], *turn.results[i]);
  if (!turn.follow_up.empty()) items.push_back(v1::Item::user(turn.follow_up.text()));
}

}  // namespace perdure
