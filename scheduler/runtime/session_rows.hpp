#pragma once

// In the store a session is two lists of metadata rows, written in the commits of their tasks: the tasks that
// are queued for it, and those that have had a turn. The last of the latter may still have it.

#include <optional>
#include <string>
#include <vector>

#include "engine/replay/session.hpp"
#include "scheduler/runtime/run_reader.hpp"

namespace perdure {

inline constexpr std::string_view kSessionPrefix = "session/";

// The DAG's id and a digest of the key.
std::string session_id_of(std::string_view dag, std::string_view key);
// Of all its rows.
std::string session_rows_prefix(std::string_view session);

// The rows that say where the task stands, by their names.
ByName<Json> session_rows_of(const Run& run, const Task& task);

struct SessionMember {
  std::string row;
  std::string key;
  CallOrigin task;
  std::uint64_t number = 0;
  bool has_session = false;
  bool has_succeeded = false;
  StepSpan steps;
};

// These wait for the store.
// The latest, oldest first.
Result<std::vector<SessionMember>> read_session_turns(const Store& store, std::string_view session,
                                                      std::size_t limit);
Result<std::vector<SessionMember>> read_session_queue(const Store& store, std::string_view session,
                                                      std::size_t limit);
// The first session whose id has this prefix and comes after `after`.
Result<std::optional<std::string>> read_next_session(const Store& store, std::string_view prefix,
                                                     std::string_view after);

// Which turns a task goes on from: all but its own, or in a fork those before its source's.
struct HistoryRequest {
  std::string session;
  std::vector<std::string> runs;  // Its own, or the fork's sources.
  std::string task_id;
  bool is_fork = false;
};
// Nothing unless the task has its session, or is a fork's and has a key.
std::optional<HistoryRequest> history_request_of(const Run& run, const Task& task);
Result<std::shared_ptr<const SessionHistory>> read_session_history(const Store& store,
                                                                   const RunReader& reader,
                                                                   const HistoryRequest& request);

}  // namespace perdure
