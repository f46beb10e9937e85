#include "scheduler/runtime/session_rows.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/digest.hpp"

namespace perdure {
namespace {

Result<std::vector<SessionMember>> members_in(const Result<std::map<std::string, std::string>>& rows) {
  PERDURE_TRY(rows);
  std::vector<SessionMember> members;
  for (const auto& [name, text] : *rows) {
    const auto row = parse_json(text);
    if (!row)
      return Error{errors::kStore,
                   fmt::format("the stored value {} cannot be read: {}", name, row.error().message)};
    const auto number_at = [&](std::string_view key) {
      boost::json::error_code ignored;
      const Json* value = json_member(*row, key);
      return value != nullptr ? value->to_number<std::uint64_t>(ignored) : 0;
    };
    members.push_back({name,
                       std::string(json_text(*row, "key")),
                       {std::string(json_text(*row, "run")), static_cast<TaskNumber>(number_at("task")),
                        std::string(json_text(*row, "task_id"))},
                       number_at("number"),
                       json_text(*row, "state") == "held",
                       json_text(*row, "state") == "succeeded",
                       {static_cast<StepNumber>(number_at("after"))}});
    if (json_member(*row, "until") != nullptr)
      members.back().steps.until = static_cast<StepNumber>(number_at("until"));
  }
  return members;
}

void add_session_rows(const Run& run, const Task& task, const TaskSession& session, ByName<Json>& rows) {
  const std::string prefix = session_rows_prefix(session_id_of(run.origin.dag, session.key));
  JsonObject row{{"key", session.key}, {"run", run.id}, {"task", task.number}, {"task_id", task.id}};
  if (session.phase == TaskSession::Phase::kQueued)
    rows[fmt::format("{}queue/{:020}/{}/{:010}", prefix, run.queued_at.time_since_epoch().count(), run.id,
                     task.number)] = row;
  if (session.number == 0) return;
  const bool has_succeeded =
      task.state() == TaskState::kSuccess && !task.marked && !task.is_voided && !session.steps.until;
  const std::string_view after_leaving = has_succeeded ? "succeeded" : "unfinished";
  row["number"] = session.number;
  row["state"] = session.phase == TaskSession::Phase::kHeld ? "held" : after_leaving;
  if (session.steps.after > 0) row["after"] = session.steps.after;
  if (session.steps.until) row["until"] = *session.steps.until;
  rows[fmt::format("{}turn/{:020}/{}/{}", prefix, session.number, run.id, task.number)] = std::move(row);
}

}  // namespace

std::string session_id_of(std::string_view dag, std::string_view key) {
  return fmt::format("{}/{}", dag, to_hex(sha256({key})).substr(0, 32));
}

std::string session_rows_prefix(std::string_view session) {
  return fmt::format("{}{}/", kSessionPrefix, session);
}

ByName<Json> session_rows_of(const Run& run, const Task& task) {
  ByName<Json> rows;
  for (const TaskSession* session = task.session.get(); session != nullptr; session = session->earlier.get())
    add_session_rows(run, task, *session, rows);
  return rows;
}

Result<std::vector<SessionMember>> read_session_turns(const Store& store, std::string_view session,
                                                      std::size_t limit) {
  return members_in(store.metadata_before(session_rows_prefix(session) + "turn/", std::nullopt, limit));
}

Result<std::vector<SessionMember>> read_session_queue(const Store& store, std::string_view session,
                                                      std::size_t limit) {
  return members_in(store.metadata_from(session_rows_prefix(session) + "queue/", "", limit));
}

Result<std::optional<std::string>> read_next_session(const Store& store, std::string_view prefix,
                                                     std::string_view after) {
  // '0' comes just after '/', and so after all of that session's rows.
  const std::string from =
      after.starts_with(prefix) && !after.empty() ? std::string(after.substr(prefix.size())) + '0' : "";
  PERDURE_ASSIGN(const auto rows, store.metadata_from(fmt::format("{}{}", kSessionPrefix, prefix), from, 1));
  if (rows.empty()) return std::optional<std::string>();
  const std::string name = rows.begin()->first.substr(kSessionPrefix.size());
  return std::optional(name.substr(0, name.find('/', name.find('/') + 1)));
}

std::optional<HistoryRequest> history_request_of(const Run& run, const Task& task) {
  if (session_template_of(task) == nullptr || !(run.origin.fork || task.has_session())) return std::nullopt;
  const Result<std::string> key = session_key_of(run, task);
  if (!key) return std::nullopt;
  return HistoryRequest{session_id_of(run.origin.dag, *key),
                        run.origin.fork ? run.origin.fork->sources : std::vector{run.id}, task.id,
                        run.origin.fork.has_value()};
}

Result<std::shared_ptr<const SessionHistory>> read_session_history(const Store& store,
                                                                   const RunReader& reader,
                                                                   const HistoryRequest& request) {
  PERDURE_ASSIGN(const auto members, read_session_turns(store, request.session, Limits::kSessionTasks + 1));
  auto history = std::make_shared<SessionHistory>();
  for (const SessionMember& member : members) {
    const bool is_own =
        member.task.task_id == request.task_id && std::ranges::count(request.runs, member.task.run_id) > 0;
    if (is_own && request.is_fork) break;
    if (is_own || member.has_session) continue;
    const Result<std::unique_ptr<StepLog>> steps = reader.read_steps(member.task.run_id, member.task.task);
    if (!steps && steps.error().type != errors::kPurged) return steps.error();
    if (steps) history->add(member.task, **steps, member.steps, member.has_succeeded);
  }
  return std::shared_ptr<const SessionHistory>(std::move(history));
}

}  // namespace perdure
