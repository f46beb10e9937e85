#include "engine/workers/read_back.hpp"

#include <fmt/format.h>

#include <limits>

#include "engine/base/text.hpp"
#include "engine/workers/effect_list.hpp"
#include "engine/workers/summary.hpp"

namespace perdure {
namespace {

const Json& read_back_parameters() {
  static const Json kParameters = *parse_json(R"({"type": "object", "properties": {
    "turn": {"type": "integer", "minimum": 1, "description": "Which of your answers. Leave it out for the list of all calls that had effects."},
    "call": {"type": "integer", "minimum": 1, "description": "Which call of that answer. Leave it out for the whole turn."},
    "from": {"type": "integer", "minimum": 0, "description": "The byte to start at."}}})");
  return kParameters;
}

std::size_t argument_or_zero(const Json& arguments, std::string_view name) {
  const Json* value = json_member(arguments, name);
  if (value == nullptr) return 0;
  boost::json::error_code too_large;
  const auto number = value->to_number<std::size_t>(too_large);
  return too_large ? std::numeric_limits<std::size_t>::max() : number;
}

std::shared_ptr<const ToolResult> page_result(const MessageContent& whole, std::size_t from,
                                              std::size_t bytes) {
  const std::string& text = whole.text();
  if (from > 0 && from >= text.size())
    return invalid_arguments_result(fmt::format("`from` is past the end, at byte {}", text.size()));
  const auto [page, end] = page_of(text, from, bytes);
  std::string content(page);
  if (end < text.size())
    content += fmt::format("\n[{} more bytes follow. Call again with \"from\":{} for them.]",
                           text.size() - end, end);
  return std::make_shared<const ToolResult>(
      ToolResult{{std::move(content), from == 0 ? whole.files() : std::vector<FileRef>()}});
}

std::shared_ptr<const ToolResult> read_back(const Task& task, const Conversation& conversation,
                                            const Json& arguments) {
  static const Schema kSchema = *Schema::compile(read_back_parameters());
  if (const auto problems = kSchema.check(arguments); !problems.empty())
    return invalid_arguments_result(fmt::format("{}", fmt::join(problems, "; ")));
  const Compacted& whole = *conversation.compacted;
  const std::size_t number = argument_or_zero(arguments, "turn");
  const std::size_t call = argument_or_zero(arguments, "call");
  const std::size_t from = argument_or_zero(arguments, "from");
  const std::size_t bytes = whole.latest.page_bytes();
  constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();
  if (number == 0 && call > 0) return invalid_arguments_result("`call` needs a `turn`");
  if (number == 0) return page_result(list_effects(task, conversation, std::nullopt), from, bytes);
  if (number > whole.turns.size())
    return invalid_arguments_result(fmt::format("`turn` must be at most {}", whole.turns.size()));
  const Turn& turn = whole.turns[number - 1];
  if (call == 0) {
    MessageContent content;
    if (number == 1 && whole.is_of_session) content = {"User: " + whole.prompt.text(), whole.prompt.files()};
    content.append({turn_as_text(turn, number, kAll), turn.follow_up.files()});
    return page_result(content, from, bytes);
  }
  if (call > turn.results.size())
    return invalid_arguments_result(
        fmt::format("turn {} has {}", number, count_of(turn.results.size(), "call")));
  return page_result(turn.results[call - 1]->content, from, bytes);
}

}  // namespace

ToolOffer read_back_offer(const Toolbox& tools) {
  ToolOffer offer{"read_earlier",
                  "Reads a part of this conversation that was left out to save space. It changes nothing.",
                  read_back_parameters()};
  for (unsigned number = 2; tools.find(offer.name) != nullptr; ++number)
    offer.name = fmt::format("read_earlier_{}", number);
  return offer;
}

std::optional<PlannedCall> plan_read_back(const Task& task, const Conversation& conversation,
                                          const RequestedCall& call, StepPath path) {
  if (!conversation.reads_back(call)) return std::nullopt;
  const Json arguments = arguments_of(call);
  PlannedCall plan;
  plan.request.step = {.path = std::move(path),
                       .agent = conversation.agent.name,
                       .name = call.name,
                       .fingerprint = fingerprint_of_arguments(arguments),
                       .details = ToolStep()};
  // A fork whose conversation has gone another way must not copy the page.
  const Fingerprint& history = conversation.fingerprint.next();
  plan.request.step.fingerprint.insert(plan.request.step.fingerprint.end(), history.begin(), history.end());
  plan.request.destination = [] { return std::string(); };
  plan.answer = [&task, &conversation, arguments] { return read_back(task, conversation, arguments); };
  return plan;
}

}  // namespace perdure
