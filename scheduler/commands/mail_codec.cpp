#include "scheduler/commands/mail_codec.hpp"

#include <fmt/core.h>

#include <type_traits>

#include "scheduler/commands/start.hpp"
#include "scheduler/http/error_json.hpp"

namespace perdure {
namespace {

// In the order of CommandAction, whose later ones are never mailed. Like the members' names below, they are
// stored.
constexpr auto kMailedNames =
    names("", "rejoin", "resume", "answer", "reopen", "mark", "cancel", "wake", "undo", "tell");
static_assert(
    std::is_same_v<std::variant_alternative_t<kMailedNames.size() - 1, CommandAction>, TellCommand>);

// Calls f(name, member) for each member that is mailed.
template <class Action>
void mailed_members([[maybe_unused]] Action& c, [[maybe_unused]] auto&& f) {
  if constexpr (std::is_same_v<Action, RejoinCommand>) {
    f("dag", c.dag), f("version", c.version), f("params", c.params), f("date", c.date), f("fork", c.fork);
  } else if constexpr (std::is_same_v<Action, AnswerCommand>) {
    auto& closing = c.answer.closing;
    f("interrupt", closing.interrupt), f("resolution", closing.resolution), f("note", closing.note);
    f("by", closing.by), f("arguments", closing.arguments), f("output", c.answer.output);
    f("approver_names", c.answer.approver_names), f("value", closing.value);
  } else if constexpr (std::is_same_v<Action, ReopenCommand>) {
    f("clear", c.is_clear), f("task", c.request.task), f("downstream", c.request.downstream);
    f("upstream", c.request.upstream), f("only_failed", c.request.only_failed);
    f("from_step", c.request.from_step), f("repeat_effects", c.request.repeat_effects);
  } else if constexpr (std::is_same_v<Action, MarkCommand>) {
    f("task", c.task), f("state", c.request.state), f("output", c.request.output), f("note", c.request.note);
  } else if constexpr (std::is_same_v<Action, UndoCommand>) {
    f("task", c.request.task), f("cancel", c.request.stops_run);
  } else if constexpr (std::is_same_v<Action, TellCommand>) {
    f("task", c.task), f("text", c.text);
  }
}

template <class T>
void write_mailed(JsonObject& mail, std::string_view name, const T& value) {
  if constexpr (std::is_enum_v<T>) {
    mail[name] = name_of(value);
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    mail[name] = JsonArray(value.begin(), value.end());
  } else {
    mail[name] = value;
  }
}

template <class T>
void write_mailed(JsonObject& mail, std::string_view name, const std::optional<T>& value) {
  if (value) write_mailed(mail, name, *value);
}

// Takes what it can. Whether that was all is seen by writing the value again.
template <class T>
void read_mailed(const Json& given, T& value) {
  if constexpr (std::is_enum_v<T>) {
    value = from_name<T>(json_to_text(given)).value_or(T{});
  } else if constexpr (std::is_same_v<T, bool>) {
    value = given == true;
  } else if constexpr (std::is_integral_v<T>) {
    boost::json::error_code ignored;
    value = given.to_number<T>(ignored);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = json_to_text(given);
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    if (!given.is_array()) return;
    for (const Json& item : given.get_array()) value.push_back(json_to_text(item));
  } else if constexpr (std::is_same_v<T, JsonObject>) {
    if (given.is_object()) value = given.get_object();
  } else {
    value = given;
  }
}

template <class T>
void read_mailed(const Json& given, std::optional<T>& value) {
  read_mailed(given, value.emplace());
}

template <std::size_t index = 1>
std::optional<CommandAction> action_named(std::string_view name) {
  if constexpr (index < kMailedNames.size()) {
    if (name == kMailedNames[index]) return CommandAction(std::in_place_index<index>);
    return action_named<index + 1>(name);
  } else {
    return std::nullopt;
  }
}

}  // namespace

JsonObject encode_command(const RunCommand& command) {
  const auto* start = std::get_if<StartCommand>(&command.action);
  CommandAction action = start != nullptr ? CommandAction(rejoin_of(*start)) : command.action;
  JsonObject mail{{"type", kMailedNames.at(action.index())}, {"actor", command.actor}};
  const auto write = [&](std::string_view name, const auto& value) { write_mailed(mail, name, value); };
  std::visit([&](auto& each) { mailed_members(each, write); }, action);
  return mail;
}

Result<RunCommand> decode_command(const std::string& run_id, const Json& encoded) {
  if (std::optional<CommandAction> action = action_named(json_text(encoded, "type"))) {
    const auto read = [&](std::string_view name, auto& value) {
      if (const Json* given = json_member(encoded, name)) read_mailed(*given, value);
    };
    std::visit([&](auto& each) { mailed_members(each, read); }, *action);
    RunCommand command{run_id, std::string(json_text(encoded, "actor")), *std::move(action)};
    if (encoded == encode_command(command)) return command;
  }
  return Error{errors::kConflict,
               fmt::format("the process that has run {} is of another release, and cannot read this request; "
                           "send it to that process, or upgrade them all",
                           run_id)};
}

JsonObject encode_outcome(const Result<CommandOutcome>& outcome) {
  if (!outcome) return {{"error", json_of_error(outcome.error())}};
  JsonObject encoded;
  write_mailed(encoded, "warnings", outcome->warnings);
  return encoded;
}

Result<CommandOutcome> decode_outcome(const std::string& run_id, const Json& encoded) {
  if (const Json* error = json_member(encoded, "error"))
    return Error{std::string(json_text(*error, "type")), std::string(json_text(*error, "message"))};
  CommandOutcome outcome{run_id};
  if (const Json* warnings = json_member(encoded, "warnings")) read_mailed(*warnings, outcome.warnings);
  return outcome;
}

}  // namespace perdure
