#include "scheduler/services/jobs/sessions.hpp"

#include "scheduler/runtime/session_rows.hpp"

namespace perdure {
namespace {

constexpr const char* kSessionJob = "session";

// With the number that its turn is to have.
Result<std::optional<SessionMember>> read_next_for_session(const Store& store, const std::string& session) {
  PERDURE_ASSIGN(const auto last, read_session_turns(store, session, 1));
  PERDURE_ASSIGN(auto queue, read_session_queue(store, session, 1));
  if (queue.empty() || (!last.empty() && last.back().has_session)) return std::optional<SessionMember>();
  queue.front().number = last.empty() ? 1 : last.back().number + 1;
  return std::optional(std::move(queue.front()));
}

}  // namespace

Sessions::Sessions(Runtime& runtime, Jobs& jobs, Turns& turns) : runtime_(runtime), jobs_(jobs) {
  jobs_.handle(kSessionJob, [this, &turns](const std::string& session, const JobDone& done) {
    turns.take(std::string(kSessionPrefix) + session,
               [this, session, done](const std::function<void()>& end_turn) {
                 grant_next(session, [done, end_turn](const JobResult& result) {
                   end_turn();
                   done(result);
                 });
               });
  });
}

void Sessions::grant_next(const std::string& session, const JobDone& done) {
  const auto grant = [this, session, done](const Result<std::optional<SessionMember>>& read) {
    if (!read) return done({JobResult::Kind::kFailed, read.error().message});
    if (!*read) return done({});
    const SessionMember& next = **read;
    jobs_.execute({next.task.run_id, {}, GrantSessionCommand{next.task.task, next.key, next.number}}, done,
                  [this, session, done, row = next.row](const Result<CommandOutcome>& outcome) {
                    if (outcome) return done({});
                    runtime_.write(metadata_write(row, nullptr));
                    grant_next(session, done);
                  });
  };
  runtime_.read_store([session](const Store& store) { return read_next_for_session(store, session); }, grant);
}

void Sessions::on_loaded(const Run& run) {
  if (!run.has_sessions) return;
  for (const Task& task : run.tasks) {
    if (task.session)
      stored_[run.id][task.number] = {session_id_of(run.origin.dag, task.session->key),
                                      session_rows_of(run, task)};
  }
}

// Only a daemon looks for the jobs that a dead process left.
void Sessions::on_driven(const Run& run) {
  if (runtime_.keeps_time() || run.session_waits == 0) return;
  for (const Task& task : run.tasks) {
    if (task.waits_for(WaitKind::kSession))
      jobs_.request(kSessionJob, session_id_of(run.origin.dag, task.session->key));
  }
}

std::function<void()> Sessions::on_decided(const Run& run, std::span<const Record> records,
                                           std::uint64_t /*sequence*/) {
  for (const Record& record : records) {
    if (record.task != kWholeRun && record.channel() == Channel::kState && run.task(record.task).session)
      update(run, run.task(record.task));
  }
  return {};
}

void Sessions::update(const Run& run, const Task& task) {
  const Stored now{session_id_of(run.origin.dag, task.session->key), session_rows_of(run, task)};
  const Stored before = std::exchange(stored_[run.id][task.number], now);
  if (before.rows == now.rows) return;
  for (const auto& row : before.rows) {
    if (!now.rows.contains(row.first)) runtime_.write(metadata_write(row.first, nullptr));
  }
  for (const auto& [name, value] : now.rows) runtime_.write(metadata_write(name, value));
  if (!before.session.empty() && before.session != now.session) jobs_.request(kSessionJob, before.session);
  if (!task.has_session()) jobs_.request(kSessionJob, now.session);
}

}  // namespace perdure
