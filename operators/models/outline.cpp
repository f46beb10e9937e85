#include "operators/models/outline.hpp"

#include "operators/models/answer.hpp"
#include "operators/models/lenient_json.hpp"

namespace perdure {
namespace {

void replace_texts_with_sizes(const std::vector<Json*>& slots, std::string_view masked,
                              const SecretMask& mask) {
  std::string joined;
  for (Json* slot : slots) {
    const std::string piece = mask.apply(std::string(json_text(*slot, "text")));
    joined += piece;
    make_map(*slot)["text"] = piece.size();
  }
  if (joined == masked) return;
  // A secret spans pieces, so the text cannot be cut where it was.
  for (Json* slot : slots) make_map(*slot)["text"] = slot == slots.front() ? masked.size() : 0;
}

}  // namespace

Result<Answer, Failure> answer_with_outline(JsonArray list, const OutlineFormat& format,
                                            const SecretMask& mask) {
  const OutlineSlots slots = format.slots(list);
  Answer answer;
  for (const Json* slot : slots.texts) answer.text += json_text(*slot, "text");
  for (Json* slot : slots.calls) {
    PERDURE_TRY(add_requested_call(answer, json_text(*slot, format.id_key), json_text(*slot, "name"),
                                   member_or_null(*slot, format.arguments_key)));
    for (const std::string_view key : {format.id_key, std::string_view("name"), format.arguments_key})
      make_map(*slot).erase(key);
  }
  mask_answer(answer, mask);
  replace_texts_with_sizes(slots.texts, answer.text, mask);
  mask.apply_within(make_map(answer.provider_state)[format.state_key] = std::move(list));
  return answer;
}

std::optional<JsonArray> fill_outline(const SentTurn& turn, const OutlineFormat& format) {
  JsonArray list = list_or_empty(turn.provider_state, format.state_key);
  const OutlineSlots slots = format.slots(list);
  if (slots.calls.size() != turn.calls.size()) return std::nullopt;
  for (const Json& element : list) {
    if (json_text(element, "type").empty()) return std::nullopt;
  }
  std::string_view rest = turn.text;
  for (Json* slot : slots.texts) {
    const std::uint64_t size = count_or_zero(*slot, "text");
    if (size > rest.size()) return std::nullopt;
    make_map(*slot)["text"] = rest.substr(0, size);
    rest.remove_prefix(size);
  }
  if (!rest.empty()) return std::nullopt;
  for (std::size_t i = 0; i < turn.calls.size(); ++i) fill_call_slot(*slots.calls[i], turn.calls[i], format);
  return list;
}

void fill_call_slot(Json& slot, const RequestedCall& call, const OutlineFormat& format) {
  JsonObject& map = make_map(slot);
  map[format.id_key] = call.id;
  map["name"] = call.name;
  map[format.arguments_key] = format.arguments_are_text ? Json(call.arguments) : *parse_json(call.arguments);
}

}  // namespace perdure
