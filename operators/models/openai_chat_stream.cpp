#include <algorithm>
#include <map>

#include "engine/base/names.hpp"
#include "engine/base/text.hpp"
#include "operators/models/lenient_json.hpp"
#include "operators/models/openai_chat.hpp"

namespace perdure {
namespace {

// Members whose every fragment is new text. Any other string may instead be repeated in each chunk.
constexpr auto kGrowingMembers = names("content", "text", "thinking", "summary", "arguments", "refusal",
                                       "reasoning", "reasoning_content", "reasoning_text", "transcript");
// Elements of a list that come in fragments.
constexpr auto kGrowingParts = names("text", "thinking", "reasoning.text", "reasoning.summary");
// These describe one chunk, and no plain reply has them.
constexpr auto kChunkMembers = names("role", "channel", "token_id", "index");

bool continues_part(const Json& part, const Json& fragment) {
  const std::string_view type = json_text(part, "type");
  if (type != json_text(fragment, "type") || std::ranges::count(kGrowingParts, type) == 0) return false;
  const std::string_view id = json_text(fragment, "id");
  if (!id.empty() && !json_text(part, "id").empty() && id != json_text(part, "id")) return false;
  const bool follows_signature =
      !json_text(part, "signature").empty() && !json_text(fragment, "text").empty();
  return !follows_signature && member_or_null(part, "index") == member_or_null(fragment, "index");
}

void merge_fragment(Json& whole, const Json& fragment, std::string_view key = {}) {
  if (const JsonObject* members = fragment.if_object()) {
    JsonObject& map = make_map(whole);
    for (const auto& member : *members) merge_fragment(map[member.key()], member.value(), member.key());
  } else if (const JsonArray* parts = fragment.if_array()) {
    JsonArray& list = make_list(whole);
    for (const Json& part : *parts) {
      if (list.empty() || !continues_part(list.back(), part)) list.emplace_back(nullptr);
      merge_fragment(list.back(), part);
    }
  } else if (fragment.is_string() && whole.is_string()) {
    if (whole != fragment || std::ranges::count(kGrowingMembers, key) > 0)
      whole.get_string().append(fragment.get_string());
  } else if (whole.is_null() || (!fragment.is_null() && fragment != "")) {
    whole = fragment;
  }
}

// Some servers give all calls one index or none, and some change the id with each fragment.
bool begins_another_call(const Json& call, const Json& fragment) {
  const Json& function = member_or_null(call, "function");
  const Json& more = member_or_null(fragment, "function");
  if (json_text(more, "name").empty() || json_text(function, "name").empty()) return false;
  const std::string_view id = json_text(fragment, "id");
  if (!id.empty() && id != json_text(call, "id")) return true;
  if (json_member(fragment, "index") == nullptr && json_text(more, "name") != json_text(function, "name"))
    return true;
  if (member_or_null(function, "arguments").is_object()) return member_or_null(more, "arguments").is_object();
  const std::string_view arguments = trim(json_text(function, "arguments"));
  return arguments.ends_with('}') && json_text(more, "arguments").starts_with('{') && parse_json(arguments);
}

// Under its own id a call may come again whole, or first with {} and then with its arguments. A server that
// gives ids would give one to a new call, so a fragment without any is of the same call.
bool restates_call(const Json& call, const Json& fragment) {
  const std::string_view id = json_text(fragment, "id");
  const Json& function = member_or_null(call, "function");
  const Json& again = member_or_null(fragment, "function");
  const std::string_view own = json_text(call, "id");
  if (own.empty() || own == "null" || (!id.empty() && id != own) ||
      json_text(again, "name") != json_text(function, "name"))
    return false;
  const auto before = parse_json(json_to_text(member_or_null(function, "arguments")));
  const auto after = parse_json(json_to_text(member_or_null(again, "arguments")));
  return before && before->is_object() && (before->get_object().empty() || (after && *after == *before));
}

class ChatAssembler final : public StreamAssembler {
 public:
  bool take(const Json& event) override {
    for (const Json* holder : {&member_or_null(event, "x_groq"), &event}) {
      if (const Json& usage = member_or_null(*holder, "usage"); usage.is_object()) usage_ = usage;
    }
    const JsonArray& choices = list_or_empty(event, "choices");
    if (choices.empty()) return false;
    has_choice_ = true;
    // A later "stop" does not undo an earlier "length".
    const std::string_view reason = json_text(choices.front(), "finish_reason");
    if (!reason.empty() && (reason_.empty() || reason != "stop")) reason_ = reason;
    if (const Json& delta = member_or_null(choices.front(), "delta"); delta.is_object()) {
      bytes_ += streamed_bytes(delta);
      for (const auto& member : delta.get_object()) take_member(member.key(), member.value());
    }
    return false;
  }

  std::size_t bytes() const override { return bytes_; }

  Json finish() override {
    // Absent arguments mean {}, but only if something says that the answer came to its end.
    if (reason_.empty() && usage_.is_null() && !calls_.empty()) {
      const Json& arguments = member_or_null(member_or_null(calls_.back(), "function"), "arguments");
      if (arguments.is_null() || arguments == "") reason_ = "abort";
    }
    if (!calls_.empty()) message_["tool_calls"] = std::move(calls_);
    JsonArray choices;
    if (has_choice_)
      choices.push_back(JsonObject{{"finish_reason", reason_}, {"message", std::move(message_)}});
    return JsonObject{{"choices", std::move(choices)}, {"usage", std::move(usage_)}};
  }

 private:
  void take_member(std::string_view key, const Json& value) {
    if (value.is_null() || std::ranges::count(kChunkMembers, key) > 0) return;
    if (key == "tool_calls" && value.is_array()) {
      for (const Json& fragment : value.get_array()) take_call(fragment);
    } else if (key == "content" && !value.is_array()) {
      // Mistral changes between a string and a list of parts within one stream.
      const Json part = JsonObject{{"type", "text"}, {"text", json_to_text(value)}};
      if (value != "") merge_fragment(message_[key], JsonArray(1, part));
    } else {
      merge_fragment(message_[key], value, key);
    }
  }

  void take_call(Json fragment) {
    const auto [place, is_new] = call_at_index_.try_emplace(to_json(member_or_null(fragment, "index")));
    const bool begins = is_new || begins_another_call(calls_[place->second], fragment);
    if (begins && !is_new && restates_call(calls_[place->second], fragment)) {
      make_map(make_map(calls_[place->second])["function"]).erase("arguments");
    } else if (begins) {
      place->second = calls_.size();
      calls_.emplace_back(nullptr);
    }
    Json& call = calls_[place->second];
    if (!json_text(call, "id").empty()) make_map(fragment).erase("id");
    merge_fragment(call, fragment);
  }

  JsonObject message_;
  JsonArray calls_;
  std::map<std::string, std::size_t> call_at_index_;
  std::string reason_;
  Json usage_;
  bool has_choice_ = false;
  std::size_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<StreamAssembler> make_chat_assembler() { return std::make_unique<ChatAssembler>(); }

}  // namespace perdure
