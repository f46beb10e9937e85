// Record, then act: a decision's records go to the store, and its effects to the operators after that.

#include <algorithm>

#include "engine/commands/lifecycle.hpp"
#include "journal/files.hpp"
#include "operators/side_sequence.hpp"
#include "scheduler/runtime/attachment_reads.hpp"
#include "scheduler/runtime/runtime.hpp"
#include "scheduler/runtime/worker_endpoint.hpp"

namespace perdure {
namespace {

// Only payloads can be large.
bool is_large(const Record& record) {
  const auto* step = std::get_if<StepRecord>(&record.body);
  const auto* state = std::get_if<StateRecord>(&record.body);
  std::size_t bytes = 0;
  if (const auto* finished = std::get_if<StepFinished>(step)) {
    if (finished->result) bytes += finished->result->content.text().size();
    if (finished->answer)
      bytes += finished->answer->text.size() + size_up_to_large(finished->answer->provider_state);
  } else if (const auto* ended = std::get_if<TaskEnded>(state); ended != nullptr && ended->output) {
    bytes = size_up_to_large(*ended->output);
  }
  return bytes >= SideSequence::kLargeBytes;
}

Append with_sealed_records(Append append, ChainHead& head, const std::vector<Record>& records) {
  append.records.reserve(records.size());
  for (const Record& record : records) {
    append.records.push_back(
        seal(head, record.time, record.actor, record.channel(), record.task, encode_content(record.body)));
  }
  append.head = head;
  return append;
}

std::vector<TaskNumber> tasks_of(const std::vector<Record>& records) {
  std::vector<TaskNumber> tasks;
  for (const Record& record : records) {
    if (record.task != kWholeRun && (tasks.empty() || tasks.back() != record.task))
      tasks.push_back(record.task);
  }
  return tasks;
}

Append begin_append(LiveRun& live, const std::vector<Record>& records) {
  Append append{.run_id = live.run.id, .expected_sequence = live.head.sequence};
  const bool is_listed = std::ranges::count(records, kWholeRun, &Record::task) == 0 &&
                         live.summary.state == live.run.state() &&
                         live.summary.open_interrupts == live.run.open_interrupts && !live.run.ending &&
                         live.is_listed_without_place == live.run.lacks_place;
  live.is_listed_without_place = live.run.lacks_place;
  if (!is_listed) append.summary = live.summary = summary_of(live.run);
  return append;
}

std::vector<Write> writes_beside(const Run& run, const Record& record) {
  const auto* file = std::get_if<FileStored>(std::get_if<StateRecord>(&record.body));
  return file != nullptr ? file_writes(run.id, file->sha256, true, file->bytes) : std::vector<Write>();
}

}  // namespace

void Runtime::submit(LiveRun& live, Decision& decision) {
  if (decision.records.empty() && decision.effects.empty()) return;
  const auto shared = std::make_shared<const std::vector<Record>>(std::exchange(decision.records, {}));
  const std::vector<Record>& records = *shared;
  const bool kept_place = keeps_place(live.summary);
  Append append = begin_append(live, records);
  if (append.summary && kept_place != live.run.keeps_place())
    write(metadata_write(std::string(kPlacedPrefix) + live.run.id, kept_place ? Json() : Json(true)));
  // To encode and hash a large record, or very many, would hold up the loop. The chain runs through it, so
  // the run's next appends are left to the committer too, until that has caught up.
  constexpr std::size_t kManyRecords = 1000;
  if (!live.deferred_head && (records.size() >= kManyRecords || std::ranges::any_of(records, is_large)))
    live.deferred_head = std::make_shared<ChainHead>(live.head);
  if (live.deferred_head) {
    live.head.sequence += records.size();
  } else {
    append = with_sealed_records(std::move(append), live.head, records);
  }
  std::vector<TaskNumber> tasks = tasks_of(records);
  for (const TaskNumber task : tasks) live.activities[task].last_sequence = live.head.sequence;
  for (const Record& record : records) {
    if (record.task != kWholeRun && record.channel() == Channel::kState)
      track(live, live.run.task(record.task));
    for (Write& each : writes_beside(live.run, record)) write(std::move(each));
  }
  std::vector<std::function<void()>> announcements;
  for (RunObserver* observer : observers_) {
    if (auto announce = observer->on_decided(live.run, records, append.expected_sequence + 1))
      announcements.push_back(std::move(announce));
  }

  ++live.unfinished_commits;
  auto act = [this, kept = live.shared_from_this(), effects = std::exchange(decision.effects, {}),
              tasks = std::move(tasks), announcements = std::move(announcements),
              sequence = live.head.sequence]() mutable {
    for (Effect& effect : effects) {
      if (!coordinator_->check_lease()) return;  // Another process may have the run by now.
      perform(*kept, effect);
    }
    for (const auto& announce : announcements) announce();
    on_committed(*kept, tasks, sequence);
  };
  if (records.empty()) {
    when_durable(std::move(act));
    return;
  }
  if (!live.deferred_head) return write(std::move(append), std::move(act));
  commits_.make_and_write(
      [append, head = live.deferred_head, shared] { return with_sealed_records(append, *head, *shared); },
      std::move(act));
}

void Runtime::purge(Append last) {
  const auto [entry, is_new] = purging_.emplace(last.run_id, *last.summary);
  PERDURE_CHECK(is_new && loaded(last.run_id) == nullptr);
  write(std::move(last), [this, done = entry] { purging_.erase(done); });
}

// Keeps the queue and the task's timer in step with its state.
void Runtime::track(LiveRun& live, Task& task) {
  if (!live.is_driven) return;
  dispatcher_.update(live.run, task);
  const std::optional<Duration> left = time_until_timer(task, loop_.now(), loop_.steady_now());
  if (!left && !live.activities.contains(task.number)) return;
  live.activities[task.number].is_starting = false;
  EventLoop::TimerId& timer = live.activities[task.number].timer;
  loop_.cancel(std::exchange(timer, 0));
  if (!left) return;
  timer = loop_.after(*left, [this, &live, &task] {
    change(live, {}, [&](Decision& decision) { on_timer(decision, task); });
  });
}

void Runtime::on_committed(LiveRun& live, const std::vector<TaskNumber>& tasks, std::uint64_t sequence) {
  --live.unfinished_commits;
  live.committed_sequence = sequence;
  if (live.deferred_head && sequence == live.head.sequence)
    live.head = *std::exchange(live.deferred_head, nullptr);
  for (const TaskNumber number : tasks) drop_idle_steps(live, number);
  release_if_done(live);
}

void Runtime::drop_idle_steps(LiveRun& live, TaskNumber number) {
  Task& task = live.run.task(number);
  const auto found = live.activities.find(number);
  const bool is_undoing = live.run.undo_task != nullptr && live.run.undo_task->attempt;
  if (task.attempt || is_undoing || live.keepers > 0 || found == live.activities.end()) return;
  const LiveRun::Activity& activity = found->second;
  if (activity.loads > 0 || activity.last_sequence > live.committed_sequence) return;
  // To read a task's steps again for each poll, or for each of many clears, would cost their square.
  constexpr unsigned kManyClears = 3;
  const bool polls = task.suspension && task.suspension->next_poll;
  if (!polls && (task.generation < kManyClears || task.parent != nullptr)) task.steps.reset();
  if (activity.timer == 0) live.activities.erase(found);
}

void Runtime::perform(LiveRun& live, Effect& effect) {
  if (const auto* stop = std::get_if<StopCall>(&effect.action)) {
    stop_call(live, effect, stop->at_once);
    return;
  }
  if (const auto* reply = std::get_if<std::shared_ptr<const ExternalReply>>(&effect.action)) {
    endpoint_->deliver(**reply);
    return;
  }
  // A run stays loaded while it has calls, so their callbacks need not own it.
  Task& task = live.run.task(effect.task);
  const StepNumber step = effect.step;
  const auto* tool = std::get_if<ToolCall>(&effect.action);
  const std::shared_ptr<WorkerAccess> access =
      tool != nullptr && endpoint_ != nullptr ? tool->access : nullptr;
  if (access) endpoint_->admit(live, task, *access);
  const auto done = [this, &live, &task, step, access](auto reply) {
    if (access) endpoint_->dismiss(*access);
    loop_.cancel(live.calls.extract({task.number, step}).mapped().kill_timer);
    change(live, {}, [&](Decision& decision) { on_reply(decision, task, step, std::move(reply)); });
  };
  const auto log = [this, &live, &task, step](std::string text) {
    change(live, {}, [&](Decision& decision) { decision.record(task, Logged{step, std::move(text)}); });
  };
  LiveRun::Call& call = live.calls[{effect.task, step}];
  if (auto* model = std::get_if<ModelCall>(&effect.action)) {
    listen_for_text(live, task, step, *model);
    call.request = requests_.start(live.run, task, std::move(*model), call.id, log, done);
  } else if (tool->file) {
    side_->request(
        [&store = store_, source = *tool, variables = environment().snapshot()] {
          return read_attachment_source(store, source, *variables);
        },
        done);
  } else {
    call.id = operators_.call(std::get<ToolCall>(std::move(effect.action)), log, done);
  }
}

void Runtime::listen_for_text(LiveRun& live, const Task& task, StepNumber step, ModelCall& call) {
  if (call.client != 0) {
    call.on_text = [this, client = call.client](const TextDelta& events) {
      endpoint_->pass_on(client, events.text);
    };
  } else if (call.shows_text && call.transcript->model->stream) {
    call.on_text = [this, &live, &task, step](const TextDelta& delta) {
      for (RunObserver* observer : observers_) observer->on_text(live.run, task, step, delta);
    };
  }
}

void Runtime::stop_call(LiveRun& live, const Effect& effect, bool at_once) {
  const auto found = live.calls.find({effect.task, effect.step});
  if (found == live.calls.end()) return;
  LiveRun::Call& call = found->second;
  if (call.id == 0) {
    if (call.request) requests_.withdraw(call.request);
    return;
  }
  if (at_once) {
    operators_.kill(call.id);
  } else if (call.kill_timer == 0) {
    operators_.wind_down(call.id);
    call.kill_timer = loop_.after(options_.grace, [this, id = call.id] { operators_.kill(id); });
  }
}

void Runtime::take_failure(const Error& error) {
  for (const auto& [id, live] : runs_) {
    for (const auto& call : live->calls) {
      if (call.second.id != 0) operators_.kill(call.second.id);
    }
  }
  if (options_.on_fatal) options_.on_fatal(error);
}

}  // namespace perdure
