#include "scheduler/runtime/stored_keys.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/run/lifecycle.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {
namespace {

// The key is users' data, so the name holds only its digest.
std::string key_cell(const Run& run, const StepBegan& call) {
  return fmt::format("key/{}/{}/{}", run.origin.dag, call.tool_id(), to_hex(sha256({call.key})));
}

Json json_of_holder(const CallOrigin& holder) {
  return JsonObject{{"run_id", holder.run_id}, {"task", holder.task}, {"task_id", holder.task_id}};
}

}  // namespace

Result<std::vector<CallOrigin>> StoredKeys::holders(const std::string& cell) const {
  PERDURE_ASSIGN(const Json stored, runtime_.cells().get(cell));
  std::vector<CallOrigin> all;
  if (stored.is_null()) return all;
  const Error damaged{errors::kStore, fmt::format("the stored value {} is not a list of tasks", cell)};
  if (!stored.is_array()) return damaged;
  for (const Json& holder : stored.get_array()) {
    const Json* task = json_member(holder, "task");
    if (task == nullptr || !task->is_int64()) return damaged;
    all.push_back({std::string(json_text(holder, "run_id")), static_cast<TaskNumber>(task->get_int64()),
                   std::string(json_text(holder, "task_id"))});
  }
  return all;
}

Result<std::vector<KeyedCall>> StoredKeys::calls_of(const CallOrigin& holder, const Run& asking,
                                                    const StepBegan& call) {
  constexpr std::size_t kJournalsKept = 32;
  // Steps are dropped from memory only once they are on disk.
  const LiveRun* live = runtime_.loaded(holder.run_id);
  const Task* task =
      live != nullptr && holder.task <= live->run.tasks.size() ? &live->run.task(holder.task) : nullptr;
  if (task != nullptr && task->steps)
    return keyed_calls_in(*task->steps, holder, call, task->attempt != nullptr);
  const TaskAddress address(holder.run_id, holder.task);
  const auto kept = std::ranges::find(journals_, address, &ReadJournal::task);
  if (kept != journals_.end()) return keyed_calls_in(*kept->steps, holder, call, false);
  PERDURE_ASSIGN(auto steps, runtime_.reader().read_steps(holder.run_id, holder.task));
  if (journals_.size() == kJournalsKept) journals_.pop_front();
  journals_.push_back({address, asking.id, std::move(steps)});
  return keyed_calls_in(*journals_.back().steps, holder, call, false);
}

Result<std::vector<KeyedCall>> StoredKeys::calls_with_key(const Run& run, const Task& task,
                                                          const StepBegan& call) {
  PERDURE_ASSIGN(auto all, holders(key_cell(run, call)));
  // It may have sent its first call in the decision that is being made.
  const CallOrigin own{run.id, task.number, task.id};
  if (std::ranges::find(all, own) == all.end()) all.push_back(own);
  std::vector<KeyedCall> calls;
  for (const CallOrigin& holder : all) {
    PERDURE_ASSIGN(const auto more, holder == own ? keyed_calls_in(*task.steps, own, call, true)
                                                  : calls_of(holder, run, call));
    calls.insert(calls.end(), more.begin(), more.end());
  }
  return calls;
}

void StoredKeys::wake_after(const Run& run, const Task& task, const CallOrigin& call) {
  waiters_[{{call.run_id, call.task}, call.step}].emplace(run.id, task.number);
}

// Tasks whose calls did nothing drop out of the list. One that sends its call again joins it again.
Result<void> StoredKeys::claim(const Run& run, const Task& task, const StepBegan& call) {
  const std::string cell = key_cell(run, call);
  PERDURE_ASSIGN(const auto all, holders(cell));
  const CallOrigin own{run.id, task.number, task.id};
  JsonArray kept;
  for (const CallOrigin& holder : all) {
    if (holder == own) continue;
    PERDURE_ASSIGN(const auto calls, calls_of(holder, run, call));
    if (!calls.empty()) kept.push_back(json_of_holder(holder));
  }
  kept.push_back(json_of_holder(own));
  return runtime_.cells().set(cell, kept);
}

std::function<void()> StoredKeys::on_decided(const Run& run, std::span<const Record> records,
                                             std::uint64_t /*sequence*/) {
  std::erase_if(journals_, [&](const ReadJournal& kept) { return kept.task.first == run.id; });
  std::set<TaskAddress> woken;
  for (const Record& record : records) {
    const auto* step = std::get_if<StepRecord>(&record.body);
    const auto* began = std::get_if<StepBegan>(step);
    // A reuse of a left-over call may be the first that it is known by a key.
    if (began != nullptr && !began->key.empty() && (!began->reused || began->continues != kNoStep)) {
      if (const auto claimed = claim(run, run.task(record.task), *began); !claimed)
        runtime_.fail(claimed.error());
    }
    const auto* finished = std::get_if<StepFinished>(step);
    if (finished == nullptr || waiters_.empty()) continue;
    const StepNumber entry = run.task(record.task).steps->step(finished->step).entry();
    if (auto waiting = waiters_.extract({{run.id, record.task}, entry})) woken.merge(waiting.mapped());
  }
  if (woken.empty()) return {};
  return [this, woken = std::move(woken)] { wake(woken); };
}

void StoredKeys::on_released(const Run& run) {
  std::erase_if(journals_, [&](const ReadJournal& kept) { return kept.for_run == run.id; });
}

void StoredKeys::wake(const std::set<TaskAddress>& waiters) {
  for (const auto& [run_id, number] : waiters) {
    LiveRun* live = runtime_.loaded(run_id);
    if (live == nullptr) continue;
    Task& task = live->run.task(number);
    runtime_.change(*live, {}, [&](Decision& decision) { wake_task(decision, task); });
  }
}

}  // namespace perdure
