#include "scheduler/views/sessions.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "scheduler/runtime/session_rows.hpp"
#include "scheduler/views/journal.hpp"

namespace perdure {
namespace {

JsonObject member_view(const SessionMember& member) {
  const std::string_view ending = member.has_succeeded ? "succeeded" : "unfinished";
  const std::string_view turn = member.has_session ? "under_way" : ending;
  return {{"run_id", member.task.run_id},
          {"task", member.task.task_id},
          {"state", member.number == 0 ? "queued" : turn}};
}

JsonObject turn_view(const SessionMember& member, const StepLog& log) {
  JsonObject view = member_view(member);
  view["prompt"] =
      log.inputs() != nullptr && !member.steps.until ? Json(log.inputs()->prompt.text()) : Json();
  const Step* last = nullptr;
  for (StepPath turn = StepPath().turn(1); const Step* step = log.current(turn, StepKind::kModel);
       turn = turn.next())
    last = step;
  view["answer"] =
      member.has_succeeded && last != nullptr && last->end.answer ? Json(last->end.answer->text) : Json();
  JsonArray& effects = view["effects"].emplace_array();
  for (const auto& entry : log.ledger().entries()) {
    if (entry.second.state != EffectState::kNone && is_made_in(log, entry.second, member.steps))
      effects.emplace_back(effect_view(log, entry.second));
  }
  return view;
}

}  // namespace

Result<JsonObject> sessions_view(const Store& store, const std::string& dag, const std::string& cursor,
                                 std::size_t limit) {
  JsonArray sessions;
  for (std::string after = cursor;;) {
    PERDURE_ASSIGN(const std::optional<std::string> id,
                   read_next_session(store, dag.empty() ? "" : dag + '/', after));
    if (!id || sessions.size() == limit)
      return JsonObject{{"sessions", std::move(sessions)}, {"next_cursor", id ? Json(after) : Json()}};
    after = *id;
    PERDURE_ASSIGN(const auto last, read_session_turns(store, *id, 1));
    PERDURE_ASSIGN(const auto queue, read_session_queue(store, *id, Limits::kLargestPage));
    if (last.empty() && queue.empty()) continue;
    const SessionMember& latest = last.empty() ? queue.front() : last.front();
    sessions.emplace_back(JsonObject{{"dag", id->substr(0, id->find('/'))},
                                     {"key", latest.key},
                                     {"latest", member_view(latest)},
                                     {"queued", queue.size()}});
  }
}

Result<JsonObject> session_view(const Store& store, const RunReader& reader, const std::string& dag,
                                const std::string& key, std::size_t limit) {
  PERDURE_ASSIGN(auto members, read_session_turns(store, session_id_of(dag, key), limit + 1));
  PERDURE_ASSIGN(const auto queue, read_session_queue(store, session_id_of(dag, key), Limits::kLargestPage));
  if (members.empty() && queue.empty()) return no_such_session(dag, key);
  const bool has_earlier = members.size() > limit;
  if (has_earlier) members.erase(members.begin());
  JsonArray turns;
  for (const SessionMember& member : members) {
    const Result<std::unique_ptr<StepLog>> steps = reader.read_steps(member.task.run_id, member.task.task);
    if (!steps && steps.error().type != errors::kPurged) return steps.error();
    if (steps) turns.emplace_back(turn_view(member, **steps));
  }
  JsonArray queued;
  for (const SessionMember& member : queue) queued.emplace_back(member_view(member));
  return JsonObject{{"dag", dag},
                    {"key", key},
                    {"turns", std::move(turns)},
                    {"has_earlier", has_earlier},
                    {"queued", std::move(queued)}};
}

Error no_such_session(const std::string& dag, const std::string& key) {
  return {errors::kNotFound, fmt::format("DAG {} has no session {}; `perdure sessions` lists them",
                                         to_json(Json(abbreviate(dag, Limits::kNameBytes))),
                                         to_json(Json(abbreviate(key, 100))))};
}

}  // namespace perdure
